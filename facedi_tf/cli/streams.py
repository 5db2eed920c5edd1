"""Standard streams on which nothing fails, and native libraries are quiet until they crash."""

import faulthandler
import io
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress

from facedi_tf.cli import witness


def make_safe() -> None:
    """A closed descriptor would be given to the next file that is opened, such as a gallery, and written over."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, _text(descriptor))
        elif isinstance(stream, io.TextIOWrapper):  # a console's code page may lack a name's letters
            stream.reconfigure(errors="backslashreplace")


def quieten_libraries() -> Callable[[], None]:
    """Returns the function to call when the command ends by itself; otherwise their last words are shown."""
    warnings.simplefilter("ignore")
    command = [sys.executable, "-I", "-S", witness.__file__]
    try:  # apart from the terminal's process group, so that Ctrl-C does not reach it
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    except OSError:
        return lambda: None
    assert process.stdin is not None
    pipe = process.stdin.fileno()
    sys.stderr = _text(os.dup(2), sys.stderr.encoding)
    os.dup2(pipe, 2)
    faulthandler.enable(sys.stderr, all_threads=False)

    def dismiss() -> None:
        with suppress(OSError):
            os.write(pipe, witness.DISMISSAL)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        process.wait()

    return dismiss


def _text(descriptor: int, encoding: str = "utf-8") -> io.TextIOWrapper:
    return os.fdopen(descriptor, "w", 1, encoding=encoding, errors="backslashreplace", closefd=False)
