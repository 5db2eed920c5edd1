"""A visit as the audit log has it."""

from dataclasses import asdict
from datetime import datetime
from typing import Any, NamedTuple

from facedi_tf.recognition.live.visits import Visit


class Entry(NamedTuple):
    time: datetime  # by this machine's clock, with its offset from UTC
    visit: Visit

    @classmethod
    def now(cls, visit: Visit) -> Entry:
        return cls(datetime.now().astimezone(), visit)

    def fields(self) -> dict[str, Any]:
        return {"time": self.time.isoformat(timespec="milliseconds")} | asdict(self.visit)
