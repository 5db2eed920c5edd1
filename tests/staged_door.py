"""The service on a thread of the test's own, with a live camera that shows what the test tells it to."""

import itertools
import socket
import threading
import time
from contextlib import ExitStack
from dataclasses import replace

from facedi_tf import Gallery
from facedi_tf.door import Recorder, Tokens
from facedi_tf.recognition.live import Visit
from facedi_tf.service import server
from facedi_tf.service.camera import Source
from facedi_tf.service.settings import Settings
from tests import walks
from tests.service import client_of

FPS = 15


class StagedDoor:
    def __init__(self, folder, **settings):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.settings = Settings("127.0.0.1", self.port, folder / "people.db.token", 1 << 20, **settings)
        self.address, self.token = f"http://127.0.0.1:{self.port}", self.settings.token()[0]
        self.gallery = Gallery.open(folder / "people.db")
        self.tokens, self.client = Tokens(self.gallery.record), client_of(self)
        self.delivering = threading.Event()
        self.show(walks.empty())

    def show(self, frames, then=None):
        """Over and over; or once, and `then` those."""
        self._scene = itertools.chain(frames, itertools.cycle(then or frames))

    def store_visits(self, *names):
        with Recorder(self.gallery) as recorder:
            for name in names:
                recorder.add(Visit(name, 0.9, 0.7, 0, 0, 3, "test"))

    def start(self):
        self.delivering.set()
        self._running, stopping = ExitStack(), threading.Event()
        recorder = self._running.enter_context(Recorder(self.gallery))
        source = Source(self._frames, is_live=True, repeats=False)
        thread = threading.Thread(target=server.run, args=(self.settings, source, stopping, recorder), daemon=True)
        self._listening = threading.Event()
        thread.start()
        self._running.callback(thread.join)
        self._running.callback(stopping.set)
        assert self._listening.wait(30)
        self.client.get("/health")

    def stop(self):
        self._running.close()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.delivering.set()
        self.client.close()
        self.stop()
        self.gallery.close()

    def _frames(self):
        self._listening.set()
        while self.delivering.wait():
            yield replace(next(self._scene), time=time.monotonic())
            time.sleep(1 / FPS)
