"""What every command does around its work: one-line errors, and exit codes that cannot be mistaken."""

import ctypes
import errno
import os
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from typing import NoReturn

from facedi_tf.cli import streams
from facedi_tf.errors import FacediError, first_line

EXTRAS = {
    "demo": ("numba",),
    "realsense": ("pyrealsense2",),
    "ros": ("rosbags",),
    "service": ("fastapi", "starlette", "pydantic", "uvicorn", "python_multipart"),
    "serving": ("grpc", "tensorflow_serving"),
    "train": ("tensorflow", "keras", "tensorflow_datasets", "sklearn", "joblib", "ai_edge_quantizer"),
    "beam": ("apache_beam",),
}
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
    streams.make_safe()
    ended = (lambda: None) if debugging else streams.quieten_libraries()
    _on_native_exit(Exit.ERROR)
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
        ended()
        _on_native_exit(code)
        sys.exit(code)
    with suppress(Exception):
        ended()
        sys.stdout.flush()
    os._exit(code)  # at once: after work that was cut short, a normal exit can wait forever on tf.data's threads


def _cause(error: BaseException) -> str:
    if isinstance(error, FacediError):
        return str(error)
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return OUT_OF_MEMORY
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'cannot write'}: {error.strerror}"
    if extra := missing_extra(error):
        return f"this needs the {extra} extra; in facedi's folder, run: pip install '.[{extra}]'"
    if found := re.search(_WRAPPED_DISK_ERROR, str(error)):
        return ": ".join(found.groups())
    if re.search(_WRAPPED_MEMORY_ERROR, str(error)):
        return OUT_OF_MEMORY
    return f"{type(error).__name__}: {first_line(error)} (FACEDI_DEBUG=1 shows where)"


def missing_extra(error: BaseException | None) -> str | None:
    """The extra that has the module which could not be imported."""
    package = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else None
    return next((name for name, modules in EXTRAS.items() if package in modules), None)


def _on_native_exit(code: int) -> None:
    """OpenBLAS calls C's `exit(1)` when it runs out of memory, and 1 means "no match". The newest handler wins."""
    with suppress(AttributeError, OSError, TypeError):  # Windows has no such hook
        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc._exit, ctypes.c_void_p(code), None)


def prepare_for_training() -> None:
    """Call before importing TensorFlow. oneDNN trains a third faster, but is off by default on AMD."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def complain(message: str) -> None:
    with suppress(OSError):  # with nowhere to say it, the exit code still does
        print(f"facedi: {printable(message)}", file=sys.stderr)


def printable(text: str) -> str:
    """File names and file contents may hold terminal control codes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
