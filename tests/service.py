"""`facedi serve` in a process of its own, started as the manual says."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

from tests.faces import LITERT_NOTICE, ROOT


@contextmanager
def serving(folder, *arguments, env=None):
    """Gives `.address`, `.token` and `.process`; afterwards, `.output` and `.errors` too."""
    command = [sys.executable, "-c", "from facedi_tf.cli.main import main; main()", "serve", "--port=0", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process:
        try:
            started = next((line for line in process.stderr if line != LITERT_NOTICE), "")
            assert (address := re.search(r"serving (\S+)/ ", started)), started + process.stderr.read()
            token = environment.get("FACEDI_TOKEN") or (folder / "people.db.token").read_text(encoding="ascii").strip()
            service = SimpleNamespace(address=address[1], token=token, process=process)
            yield service
            process.terminate()
            service.output, errors = process.communicate(timeout=30)
            service.errors = errors.replace(LITERT_NOTICE, "")
            assert process.returncode == 0 and "Traceback" not in service.errors, service.errors
        finally:
            process.kill()
