"""Whatever goes wrong while a file is read, as one error that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

import numpy as np

from facedi_tf.errors import FacediError, ScanError, first_line


@contextmanager
def explained(source: str | PurePath, kind: str) -> Iterator[None]:
    """Each parser has its own idea of what a damaged file raises. `kind` is what it should be, such as "a ROS bag"."""
    name = str(source)
    try:
        with np.errstate(all="ignore"):  # damaged numbers overflow on their way to being dropped
            yield
    except ScanError as error:
        raise ScanError(error.cause if error.source == name else str(error), name, error.code) from None
    except FacediError, MemoryError, ImportError:
        raise
    except FileNotFoundError:
        raise ScanError("no such file", name) from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"is damaged or is not {kind} ({first_line(error)})"
        raise ScanError(cause, name) from None
