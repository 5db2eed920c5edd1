"""`facedi serve` in a process of its own, started as the manual says."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import httpx

from tests.faces import LITERT_NOTICE, ROOT


def client_of(service, token=None, **options):
    headers = {"Authorization": f"Bearer {token or service.token}"}
    return httpx.Client(base_url=service.address, headers=headers, trust_env=False, timeout=60, **options)


def refusal(response):
    assert response.json()["error"]
    return response.status_code, response.json()["code"]


def until(condition, seconds=30):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


@contextmanager
def serving(folder, *arguments, env=None, **options):
    """Gives `.address`, `.token` and `.process`; afterwards, `.output` and `.errors` too."""
    command = [sys.executable, "-c", "from facedi_tf.cli.main import main; main()", "serve", "--port=0", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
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
