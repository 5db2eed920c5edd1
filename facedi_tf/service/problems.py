"""Every refusal has one shape: a status, a code for programs and a cause for people."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from facedi_tf.errors import FacediError, ScanError
from facedi_tf.recognition.gallery import BadName

_SCAN_STATUSES = {"unreadable": HTTPStatus.BAD_REQUEST, "mismatch": HTTPStatus.CONFLICT}


class Problem(BaseModel):
    error: str = Field(description="The cause, for people")
    code: str = Field(description="The cause, for programs", examples=["no_face"])
    file: str | None = Field(None, description="The upload that it is about")


class Refusal(HTTPException):
    def __init__(self, status: HTTPStatus, code: str, cause: str) -> None:
        super().__init__(status, cause, {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None)
        self.code = code


def response_to(error: Exception) -> JSONResponse:
    status: int
    file, headers = None, None
    if isinstance(error, HTTPException):
        status, cause, headers = error.status_code, error.detail, error.headers
        code = error.code if isinstance(error, Refusal) else "bad_request"
    elif isinstance(error, RequestValidationError):
        status, code = HTTPStatus.UNPROCESSABLE_ENTITY, "bad_request"
        cause = "; ".join(map(_about_field, error.errors()[:3]))
    elif isinstance(error, ScanError):
        status = _SCAN_STATUSES.get(error.code, HTTPStatus.UNPROCESSABLE_ENTITY)
        code, cause, file = error.code, error.cause, error.source or None
    elif isinstance(error, BadName):
        status, code, cause = HTTPStatus.UNPROCESSABLE_ENTITY, "bad_name", str(error)
    elif isinstance(error, FacediError | MemoryError):  # the gallery's disk, or a model server
        status, code, cause = HTTPStatus.SERVICE_UNAVAILABLE, "unavailable", str(error) or type(error).__name__
    else:
        status, code, cause = HTTPStatus.INTERNAL_SERVER_ERROR, "bug", "facedi failed; the service's log says where"
    fields = {"error": cause, "code": code, "file": file}
    # A name that was not valid Unicode may be quoted in the cause.
    encodable = {key: text and text.encode(errors="backslashreplace").decode() for key, text in fields.items()}
    return JSONResponse(encodable, status, headers)


def _about_field(error: dict) -> str:
    cause = "send a file, as with `curl -F scan=@door.png`" if "UploadFile" in error["msg"] else error["msg"]
    return f"{error['loc'][:2][-1]}: {cause}"


def handle_problems(app: FastAPI) -> None:
    async def handler(_: Request, error: Exception) -> JSONResponse:
        return response_to(error)

    for kind in (HTTPException, RequestValidationError, FacediError, MemoryError, Exception):
        app.add_exception_handler(kind, handler)
