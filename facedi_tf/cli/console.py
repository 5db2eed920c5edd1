"""What every command does around its work: one-line errors, and exit codes that cannot be mistaken."""

import errno
import faulthandler
import io
import os
import re
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from typing import NoReturn

from facedi_tf import extras
from facedi_tf.errors import FacediError, first_line

OUT_OF_MEMORY = "out of memory"
# TensorFlow and TFDS wrap a full or read-only disk in errors of several types, but always in these words.
_WRAPPED_DISK_ERROR = r"(\S+); (No space left on device|Disk quota exceeded|Read-only file system|Permission denied)"
_WRAPPED_MEMORY_ERROR = r"failed to map segment|cannot map zero-fill|annot allocate memory|bad_alloc|OOM when|MemoryErr"


class Exit(IntEnum):
    OK = 0
    NO = 1  # not the same person, a stranger, or a dataset that differs
    ERROR = 2
    INTERRUPTED = 130


def run(work: Callable[[], int | None]) -> NoReturn:
    os.environ["NO_GCE_CHECK"] = "true"  # or TensorFlow asks a cloud metadata server for credentials
    debugging = bool(os.environ.get("FACEDI_DEBUG"))
    _make_streams_safe()
    faulthandler.enable(all_threads=False)
    if not debugging:
        warnings.simplefilter("ignore")
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # TensorFlow's native code then logs only a crash
    try:
        try:
            code = work() or Exit.OK
        except SystemExit as request:  # --help, or a library that gives up
            if request.code:
                raise FacediError(f"a library stopped the command ({request.code})") from None
            code = Exit.OK
        sys.stdout.flush()
    except KeyboardInterrupt:
        complain("interrupted; run the same command to carry on")
        code = Exit.INTERRUPTED
    except BrokenPipeError:  # the reader has gone, as with `| head`
        code = Exit.ERROR
    except BaseException as error:
        code = Exit.ERROR
        with suppress(Exception):  # even this fails when memory is short
            complain(_cause(error))
            if debugging:
                traceback.print_exc()
    else:
        sys.exit(code)
    with suppress(Exception):
        sys.stdout.flush()
    os._exit(code)  # at once: after work that was cut short, a normal exit can wait forever on tf.data's threads


def _make_streams_safe() -> None:
    # A closed descriptor would go to the next file opened, such as a gallery, and logs would be written over it.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        stream = getattr(sys, name) or os.fdopen(descriptor, "w", encoding="utf-8", closefd=False)
        if isinstance(stream, io.TextIOWrapper):  # a console's code page may lack a name's letters
            stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


def _cause(error: BaseException) -> str:
    if isinstance(error, FacediError):
        return str(error)
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return OUT_OF_MEMORY
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'cannot write'}: {error.strerror}"
    if advice := extras.advice(error):
        return advice
    if found := re.search(_WRAPPED_DISK_ERROR, str(error)):
        return ": ".join(found.groups())
    if re.search(_WRAPPED_MEMORY_ERROR, str(error)):
        return OUT_OF_MEMORY
    return f"{type(error).__name__}: {first_line(error)} (FACEDI_DEBUG=1 shows where)"


def prepare_for_training() -> None:
    """Call before importing TensorFlow. oneDNN trains a third faster, but is off by default on AMD."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def complain(message: str) -> None:
    with suppress(OSError):  # with nowhere to say it, the exit code still does
        print(f"facedi: {printable(message)}", file=sys.stderr)


def printable(text: str) -> str:
    """File names and file contents may hold terminal control codes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
