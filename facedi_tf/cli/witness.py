"""A small second process that holds what native libraries write to standard error.

LiteRT and TensorFlow write notices straight to descriptor 2, with no switch to stop them, and so does a crash. Only a
process that outlives the crash can hide the one and show the other. It is run as a script, and imports almost nothing.
"""

import os

DISMISSAL = b"\0facedi ended by itself\0"
_KEPT_BYTES = 4000


def _is_notice(line: bytes) -> bool:
    return line.startswith((b"INFO", b"WARNING")) or (line[:1] in b"IW" and line[1:5].isdigit())


def _watch() -> None:
    last = b""
    while received := os.read(0, _KEPT_BYTES):
        if DISMISSAL in (last := last[-_KEPT_BYTES:] + received):
            return
    words = [line for line in last.splitlines() if line.strip() and not _is_notice(line)]
    os.write(2, b"".join(b"facedi: crashed: %s\n" % line for line in words))


if __name__ == "__main__":
    _watch()
