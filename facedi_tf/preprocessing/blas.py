"""Keeping BLAS to one thread for a while."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import scipy.linalg  # noqa: F401  (loads its BLAS, for the controller to find)
from threadpoolctl import ThreadpoolController


class _OneBlasThread:
    """Threaded BLAS gains nothing on matrices this small, and is a hundred times slower when the cores are busy.

    The limit is for the whole process, so the last thread to leave lifts it.
    """

    def __init__(self) -> None:
        self._pools = ThreadpoolController().select(user_api="blas").lib_controllers
        self._lock, self._limit, self._users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                for pool in self._pools:
                    self._limit.callback(pool.set_num_threads, pool.get_num_threads())
                    pool.set_num_threads(1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.close()


one_blas_thread = _OneBlasThread()
