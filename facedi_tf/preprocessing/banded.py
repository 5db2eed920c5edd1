"""Banded Cholesky factorisation that scales over threads.

SciPy's own wrapper holds the GIL, which would leave a parallel `tf.data` map on one core, so this
calls the same LAPACK routine through SciPy's public C interface.
"""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
from scipy.linalg import cython_lapack
from threadpoolctl import ThreadpoolController


class _OneBlasThread:
    """Threaded BLAS gains nothing on bands this narrow, and is a hundred times slower when the cores are busy.

    The limit is for the whole process, so the last thread to leave lifts it.
    """

    def __init__(self) -> None:
        self._pools, self._lock, self._limit, self._users = ThreadpoolController(), threading.Lock(), ExitStack(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._limit.enter_context(self._pools.limit(limits=1, user_api="blas"))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.close()


_one_blas_thread = _OneBlasThread()


@cache
def _routine(name: str) -> Callable[..., None]:
    capsule, api = ctypes.py_object(cython_lapack.__pyx_capi__[name]), ctypes.pythonapi
    signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))(capsule)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", api))
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6)(get_pointer(capsule, signature))


def factorise(lower_bands: np.ndarray) -> bool:
    """As `cholesky_banded(lower=True)`, in place on a Fortran-ordered array. False if it is not positive definite."""
    assert lower_bands.flags.f_contiguous
    bands, size = lower_bands.shape
    status = ctypes.c_int()
    order, width, stride = (ctypes.byref(ctypes.c_int(value)) for value in (size, bands - 1, bands))
    routine = _routine({"float32": "spbtrf", "float64": "dpbtrf"}[lower_bands.dtype.name])
    with _one_blas_thread():
        routine(b"L", order, width, lower_bands.ctypes.data, stride, ctypes.byref(status))
    return status.value == 0
