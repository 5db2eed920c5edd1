"""A process of its own for a library that allocates whatever a file declares, or that a damaged file can crash."""

import faulthandler
import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterable

from facedi_tf.errors import FacediError, ScanError
from facedi_tf.scans import limits

_HUNG_SECONDS = 30
_MEMORY_BYTES, _MEMORY_PER_BYTE = 240 << 20, 16
_SCRATCH_PER_BYTE = 256  # a compressed ROS 2 bag is unpacked to the temp folder
_CPU_SECONDS_PER_MIB = 3
_CPU_STARTS_PER_MIB = 6  # on a slow machine, where starting the process takes longer too
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "PXR_WORK_THREAD_LIMIT": "1"}  # their stacks count as memory


def isolated[Item](
    read: Callable[[], Iterable[Item]], source: str, size: int, scratch_in: str | None = None
) -> Generator[Item]:
    """What `read()` gives, and raises, for a file of `size` bytes. It must pickle, as a `partial` of a function does.

    Its temp folder, which is made in `scratch_in`, is deleted however it ends.
    """
    command = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}; import {__name__}; {__name__}._child()"]
    with (
        tempfile.TemporaryDirectory(dir=scratch_in) as scratch,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD | {"TMPDIR": scratch},
            start_new_session=True,  # Ctrl-C is for the parent
        ) as child,
    ):
        assert child.stdin and child.stdout
        try:
            pickle.dump((read, size), child.stdin)
            child.stdin.flush()
            while (reply := pickle.load(child.stdout)) is not None:
                if isinstance(reply, FacediError):
                    raise reply
                yield from reply
        except EOFError, pickle.UnpicklingError, BrokenPipeError:
            cause = "is damaged: reading it crashed, hung, or passed the limit of memory or time for its size"
            raise ScanError(cause, source) from None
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

    try:
        read, size = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(_HUNG_SECONDS, exit=True)
        _cap(max(size, limits.SMALL_FILE_BYTES))
        with limits.for_file(size):
            for item in read():
                send([item])
        send(None)
    except FacediError as error:
        send(error)
    finally:
        os._exit(0)  # a library's threads may never end


def _cap(size: int) -> None:
    if sys.platform == "linux":  # elsewhere there is no such cap on memory
        import resource

        seconds = max(_CPU_SECONDS_PER_MIB, _CPU_STARTS_PER_MIB * time.process_time()) * size / (1 << 20)
        for kind, most in (
            (resource.RLIMIT_DATA, _MEMORY_BYTES + _MEMORY_PER_BYTE * size),
            (resource.RLIMIT_CPU, math.ceil(seconds)),
            (resource.RLIMIT_FSIZE, _SCRATCH_PER_BYTE * size),
            (resource.RLIMIT_CORE, 0),
        ):
            if not 0 <= resource.getrlimit(kind)[0] < most:
                resource.setrlimit(kind, (most, most))
