"""A process of its own for a library that a damaged file can crash or hang."""

import faulthandler
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable

from facedi_tf.errors import FacediError, ScanError

_HUNG_SECONDS = 30


def isolated[Item](read: Callable[[], Iterable[Item]], source: str) -> Generator[Item]:
    """What `read()` gives, and raises. It must be picklable, such as a `partial` of a module's function."""
    command = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; import {__name__}; {__name__}._child()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes, start_new_session=True) as child:  # type: ignore[call-overload]
        try:
            pickle.dump(read, child.stdin)
            child.stdin.flush()
            while (reply := pickle.load(child.stdout)) is not None:
                if isinstance(reply, FacediError):
                    raise reply
                yield from reply
        except EOFError, pickle.UnpicklingError, BrokenPipeError:
            raise ScanError("is damaged: the library that reads it crashed or hung", source) from None
        finally:
            child.kill()


def _child() -> None:
    """Replies with each item in a list of one, and then with None or the error."""
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # libraries print

    def send(reply: object) -> None:
        faulthandler.cancel_dump_traceback_later()  # the parent may take as long as it likes
        pickle.dump(reply, output)
        output.flush()
        faulthandler.dump_traceback_later(_HUNG_SECONDS, exit=True)

    faulthandler.dump_traceback_later(_HUNG_SECONDS, exit=True)
    try:
        for item in pickle.load(sys.stdin.buffer)():
            send([item])
        send(None)
    except FacediError as error:
        send(error)
    os._exit(0)
