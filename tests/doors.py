"""What tests and benchmarks set up around a door: visits, a webhook's receiver, PostgreSQL and a cable to it."""

import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from facedi_tf.door import Recorder
from facedi_tf.recognition.live import Visit

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["facedi_tf.door.webhook", "pytest", "tests.galleries", "tests.walks"])


def visit(name=None, source="frame.png"):
    return Visit(name, 0.9 if name else 0.1, 0.6, 1.0, 1.5, 4, source)


def come_by(gallery, *names, source="frame.png", **options):
    with Recorder(gallery, **options) as recorder:
        for name in names:
            recorder.add(visit(name, source))


def eventually(condition, seconds=20):
    """Returns how long it took."""
    start = time.monotonic()
    while not condition():
        assert time.monotonic() - start < seconds, "it never happened"
        time.sleep(0.01)
    return time.monotonic() - start


def bytes_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def receiver(answer=lambda visit: 204):
    """Gives `.url`, and `.posts`: the headers and body of each that was accepted."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if not body:  # the door was killed
                return
            if (status := answer(json.loads(body))) < 300:
                posts.append(SimpleNamespace(headers=dict(self.headers), body=body, visit=json.loads(body)))
            with suppress(OSError):
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/hook?door=1", posts=posts)
        finally:
            server.shutdown()


def postgres_programs():
    """Debian keeps the server's programs off the PATH."""
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    return found and Path(found).parent


@contextmanager
def cluster():
    """A throwaway server. Gives `.url`, `.port`, and `.crash()`, which also starts it again."""
    user = "postgres" if os.geteuid() == 0 else None  # it will not run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        port = free_port()

        def run(program, *arguments):
            command = [postgres_programs() / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=facedi", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        start = "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}"
        run("pg_ctl", "start", *start)
        try:
            yield SimpleNamespace(
                url=f"postgresql://facedi@127.0.0.1:{port}/postgres",
                port=port,
                crash=lambda: run("pg_ctl", "restart", "-m", "immediate", *start),
            )
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


class Cable:
    """Carries connections to a port on this machine, until it is cut."""

    def __init__(self, port):
        self._listener, self._far_port, self._ends = socket.create_server(("127.0.0.1", 0)), port, []
        self.port, self.is_cut = self._listener.getsockname()[1], False
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.is_cut = True
        while self._ends:
            self._hang_up(self._ends.pop())

    def close(self):
        self.cut()
        self._hang_up(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    far = socket.create_connection(("127.0.0.1", self._far_port))
                except OSError:
                    near.close()
                    continue
                self._ends += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while (data := source.recv(1 << 16)) and not self.is_cut:
                sink.sendall(data)
        self._hang_up(sink)

    @staticmethod
    def _hang_up(end):
        with suppress(OSError), end:
            end.shutdown(socket.SHUT_RDWR)
