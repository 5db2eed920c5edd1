"""The stored visits: searched in pages, or followed as a stream."""

import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

import anyio
from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel, Field

from facedi_tf.door import Recorder, Tokens
from facedi_tf.errors import FacediError
from facedi_tf.service.guard import secret_in
from facedi_tf.service.scopes import WATCH

_USUAL_PAGE, _LARGEST_PAGE = 200, 1000
_POLL_SECONDS = 0.02
_TOKEN_CHECK_SECONDS = 1


class Visit(BaseModel):
    id: int = Field(description="Counts up, and never repeats")
    time: str = Field(description="When they came", json_schema_extra={"format": "date-time"})
    door: str
    key: str = Field(description="Unique among all doors")
    name: str | None = Field(description="null for a stranger, and for someone who has been removed")
    removed: bool
    score: float | None
    threshold: float
    arrived: float = Field(description="Seconds of video at which the face was first seen")
    decided: float = Field(description="Seconds of video at which they were named, or a stranger was last seen")
    frames: int
    source: str


class Search(BaseModel):
    name: str | None = None
    since: str | None = Field(default=None, description="A date or time, in ISO 8601; with no offset, the door's own")
    until: str | None = Field(default=None, description="The same. A date includes that day")
    after: int | None = Field(default=None, ge=0, description="The page that follows this id")
    before: int | None = Field(default=None, ge=0, description="The page that leads up to this id")
    limit: int = Field(default=_USUAL_PAGE, ge=1, le=_LARGEST_PAGE)


def visit_routes(recorder: Recorder, tokens: Tokens, closing: threading.Event) -> APIRouter:
    """`closing` is set once the last visit is stored, and ends the streams."""
    routes, gallery = APIRouter(tags=["visits"], dependencies=[WATCH]), recorder.gallery

    @routes.get("/visits")
    def search_visits(search: Annotated[Search, Query()]) -> list[Visit]:
        """A page of visits, oldest first. Without `after`, it is the last page."""
        found = gallery.visits(**search.model_dump(exclude_none=True), newest=search.after is None)
        return [Visit(**visit.fields()) for visit in found]

    def last_sent(last_event_id: Annotated[int | None, Header(ge=0)] = None) -> int:
        latest = gallery.record.latest()
        if last_event_id is None:
            return latest
        return last_event_id if last_event_id <= latest else 0  # a higher id is from a record that was replaced

    @routes.get("/visits/stream", response_class=EventSourceResponse)
    async def stream_visits(
        request: Request, sent: Annotated[int, Depends(last_sent)]
    ) -> AsyncIterator[ServerSentEvent]:
        """Each new visit as JSON, after all that came since `Last-Event-ID`. It ends if the token is revoked."""
        yield ServerSentEvent(id=str(sent))  # so that a client who loses the stream at once can still resume it
        with suppress(FacediError):  # the client is told the cause when it reconnects
            while await anyio.to_thread.run_sync(tokens.holder, secret_in(request.headers)):
                latest, is_closing = recorder.latest, closing.is_set()
                visits = await anyio.to_thread.run_sync(search_visits, Search(after=sent))
                for visit in visits:
                    yield ServerSentEvent(id=str(visit.id), data=visit)
                    sent = visit.id
                if is_closing and not visits:
                    return
                with anyio.move_on_after(_TOKEN_CHECK_SECONDS):
                    while not visits and recorder.latest == latest and not closing.is_set():
                        await anyio.sleep(_POLL_SECONDS)

    return routes
