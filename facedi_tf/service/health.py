"""Whether the service is doing its job. Anyone may ask, so this holds no cause, address or name."""

from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from facedi_tf.door import Recorder
from facedi_tf.door.watching import Door, Signal
from facedi_tf.door.webhook import Webhook
from facedi_tf.door.worker import Worker

if TYPE_CHECKING:  # it needs the postgres extra
    from facedi_tf.door.sync import Sync

type Link = Literal["ok", "failing"]


class Health(BaseModel):
    status: Literal["ok", "not_watching", "not_storing"]
    camera: Signal | None = Field(description="null if the service has no source of frames")
    frame_age: float | None = Field(description="Seconds since a frame was processed")
    webhook: Link | None = Field(description="null without one")
    sync: Link | None = Field(description="null without a shared database")
    sync_age: float | None = Field(description="Seconds since the people were last in step with it; null if never")


def health_of(door: Door | None, recorder: Recorder, webhook: Webhook | None, sync: Sync | None) -> Health:
    """A failing webhook or database leaves the status alone: the door goes on, and they catch up from its record."""
    camera = door.signal if door else None
    is_blind = camera not in (None, "ok")
    return Health(
        status="not_storing" if recorder.problem else "not_watching" if is_blind else "ok",
        camera=camera,
        frame_age=round(door.frame_age, 1) if door else None,
        webhook=_link(webhook),
        sync=_link(sync),
        sync_age=None if sync is None or (age := sync.age) is None else round(age, 1),
    )


def _link(worker: Worker | None) -> Link | None:
    return None if worker is None else "failing" if worker.problem else "ok"
