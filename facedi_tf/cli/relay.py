"""Standard streams on which a write never waits, so that whatever reads them cannot stall a camera."""

import io
import logging
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO

LOG_FORMAT = "facedi: %(message)s"
_MOST_LINES = 100_000  # that wait for a reader; later ones are left out
_RETRY_SECONDS = 0.5
_PATIENCE_SECONDS = 2.0


class _Unfinished(threading.local):
    text = ""


class Relay(io.TextIOBase):
    """A thread passes on whole lines, and tries again after an error such as a full disk."""

    def __init__(self, stream: TextIO) -> None:
        stream.flush()
        self.error: OSError | None = None  # of the latest attempt
        self._stream, self._line = stream, _Unfinished()
        # Not through the stream's buffer: a stuck write would hold its lock, and the process could never exit.
        self._file = open(stream.fileno(), "wb", buffering=0, closefd=False)  # noqa: PTH123, SIM115
        self._lines: queue.Queue[bytes] = queue.Queue(_MOST_LINES)
        threading.Thread(target=self._pass_on, name="relay", daemon=True).start()

    @property
    def is_broken(self) -> bool:
        """Whether the reader has gone, as with `| head`."""
        return isinstance(self.error, BrokenPipeError)

    def isatty(self) -> bool:
        return self._stream.isatty()

    def write(self, text: str) -> int:
        lines, end, self._line.text = (self._line.text + text).rpartition("\n")
        if end:
            with suppress(queue.Full):
                self._lines.put_nowait((lines + end).encode(self._stream.encoding, "backslashreplace"))
        return len(text)

    def drain(self, stopping: threading.Event) -> None:
        """Wait for the reader until `stopping` is set, and then for a moment more."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._lines.unfinished_tasks and self.error is None and time.monotonic() < deadline:
            time.sleep(0.01)
            if not stopping.is_set():
                deadline = time.monotonic() + _PATIENCE_SECONDS

    def _pass_on(self) -> None:
        while True:
            rest = self._lines.get()
            while rest:
                try:
                    rest, self.error = rest[self._file.write(rest) :], None
                except OSError as error:
                    self.error = error
                    time.sleep(_RETRY_SECONDS)
            self._lines.task_done()


@contextmanager
def relayed_streams(stopping: threading.Event) -> Iterator[Relay]:
    """Gives the relay of standard output."""
    output, errors = Relay(sys.stdout), Relay(sys.stderr)
    logging.basicConfig(format=LOG_FORMAT, stream=errors)
    try:
        with redirect_stdout(output), redirect_stderr(errors):
            yield output
    finally:
        output.drain(stopping)
        errors.drain(stopping)
