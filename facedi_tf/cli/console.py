"""What every command does around its work: quiet libraries, one-line errors and exit codes."""

import os
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from typing import NoReturn

from facedi_tf.errors import FacediError

_EXTRAS = {
    "serving": ("grpc", "tensorflow_serving"),
    "train": ("tensorflow", "keras", "tensorflow_datasets", "numba", "sklearn", "ai_edge_quantizer"),
    "beam": ("apache_beam",),
}
# TensorFlow and TFDS wrap a full or read-only disk in errors of several types, but always in these words.
_WRAPPED_DISK_ERROR = r"(\S+); (No space left on device|Disk quota exceeded|Read-only file system|Permission denied)"


class Exit(IntEnum):
    OK = 0
    NO = 1  # not the same person, a stranger, or a dataset that differs
    ERROR = 2
    INTERRUPTED = 130


def run(work: Callable[[], int | None]) -> NoReturn:
    os.environ["NO_GCE_CHECK"] = "true"  # or TensorFlow asks a cloud metadata server for credentials
    if not os.environ.get("FACEDI_DEBUG"):
        _silence_libraries()
    try:
        sys.exit(work() or Exit.OK)
    except KeyboardInterrupt:
        complain("interrupted; run the same command to carry on")
        _leave(Exit.INTERRUPTED)
    except BrokenPipeError:  # the reader has gone, as with `| head`
        pass
    except FacediError as error:
        complain(str(error))
    except OSError as error:
        complain(f"{error.filename or 'cannot write'}: {error.strerror or error}")
    except ModuleNotFoundError as error:
        extra = next((name for name, modules in _EXTRAS.items() if error.name in modules), None)
        if extra is None:
            raise
        complain(f"this needs the {extra} extra; in facedi's folder, run: pip install '.[{extra}]'")
    except Exception as error:
        if not (found := re.search(_WRAPPED_DISK_ERROR, str(error))):
            raise
        complain(": ".join(found.groups()))
    _leave(Exit.ERROR)


def _leave(code: Exit) -> NoReturn:
    """At once: after work that was cut short, a normal exit can wait forever on tf.data's threads."""
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(code)


def prepare_for_training() -> None:
    """Call before importing TensorFlow. oneDNN trains a third faster, but is off by default on AMD."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def complain(message: str) -> None:
    print(f"facedi: {printable(message)}", file=sys.stderr)


def printable(text: str) -> str:
    """File names and file contents may hold terminal control codes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _silence_libraries() -> None:
    """LiteRT and TensorFlow write notices straight to descriptor 2, with no switch to stop them."""
    warnings.simplefilter("ignore")
    sys.stderr.flush()
    sys.stderr = os.fdopen(os.dup(2), "w", 1, errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
