"""Every refusal has one shape: a status, a code for programs and a cause for people."""

from http import HTTPStatus
from typing import Annotated

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field
from starlette.exceptions import HTTPException

from facedi_tf.door.visits import BadTime
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.recognition.gallery import AlreadyEnrolled, BadName, NotEnrolled

_CODES = {
    BadName: "bad_name",
    BadTime: "bad_request",
    NotEnrolled: "not_enrolled",
    FacediError | MemoryError: "unavailable",  # the gallery's disk, or a model server
}
_STATUSES = {
    "unreadable": HTTPStatus.BAD_REQUEST,
    "not_enrolled": HTTPStatus.NOT_FOUND,
    "mismatch": HTTPStatus.CONFLICT,
    "already_enrolled": HTTPStatus.CONFLICT,
    "bug": HTTPStatus.INTERNAL_SERVER_ERROR,
    "unavailable": HTTPStatus.SERVICE_UNAVAILABLE,
}

# A name that was not valid Unicode may be quoted.
_Text = Annotated[str, BeforeValidator(lambda text: text and text.encode(errors="backslashreplace").decode())]


class Problem(BaseModel):
    error: _Text = Field(description="The cause, for people")
    code: str = Field(description="The cause, for programs", examples=["no_face"])
    file: _Text | None = Field(default=None, description="The upload that it is about")
    refused: list[Problem] = Field(default=[], description="If an enrolment stored nothing: each scan's own cause")
    already_enrolled_as: str | None = None


class Refusal(HTTPException):
    def __init__(self, status: HTTPStatus, code: str, cause: str) -> None:
        super().__init__(status, cause, {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None)
        self.code = code


def problem_of(error: Exception) -> Problem:
    match error:
        case HTTPException():
            return Problem(error=error.detail, code=error.code if isinstance(error, Refusal) else "bad_request")
        case RequestValidationError():
            return Problem(error="; ".join(map(_about_field, error.errors()[:3])), code="bad_request")
        case ScanError():
            return Problem(
                error=error.cause,
                code=error.code,
                file=error.source or None,
                refused=[Problem(error=each.cause, code=each.code, file=each.source) for each in error.refused],
                already_enrolled_as=error.name if isinstance(error, AlreadyEnrolled) else None,
            )
    for kind, code in _CODES.items():
        if isinstance(error, kind):
            return Problem(error=str(error) or type(error).__name__, code=code)
    return Problem(error="facedi failed; the service's log says where", code="bug")


def response_to(error: Exception) -> JSONResponse:
    problem = problem_of(error)
    if isinstance(error, HTTPException):
        return JSONResponse(problem.model_dump(), error.status_code, error.headers)
    return JSONResponse(problem.model_dump(), _STATUSES.get(problem.code, HTTPStatus.UNPROCESSABLE_ENTITY))


def _about_field(error: dict) -> str:
    cause = "send a file, as with `curl -F scan=@door.png`" if "UploadFile" in error["msg"] else error["msg"]
    return f"{error['loc'][:2][-1]}: {cause.removeprefix('Value error, ')}"


def handle_problems(app: FastAPI) -> None:
    async def handler(_: Request, error: Exception) -> JSONResponse:
        return response_to(error)

    for kind in (HTTPException, RequestValidationError, FacediError, MemoryError, Exception):
        app.add_exception_handler(kind, handler)
