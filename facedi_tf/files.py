"""Walking folders, and writing files so that an interruption leaves the old one whole."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, partial, str(partial)):
            error.filename = str(path)
        raise
    finally:
        if partial.exists():  # on a read-only disk, removing even a missing file is an error
            partial.unlink()


def _stop(error: OSError) -> None:
    raise error


def files_under(folder: Path, on_error: Callable[[OSError], None] = _stop) -> Iterator[Path]:
    """Every visible file, in a stable order, following links to folders once.

    A folder that cannot be listed is an error, unless `on_error` takes it.
    """
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX", "lost+found")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
