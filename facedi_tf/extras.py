"""Which optional dependency belongs to which extra, and the message for one that cannot be imported."""

from collections.abc import Iterator
from contextlib import contextmanager

from facedi_tf.errors import FacediError, first_line

MODULES = {
    "beam": ("apache_beam",),
    "demo": ("numba",),
    "phone": ("lzfse", "OpenEXR", "pxr"),
    "postgres": ("psycopg",),
    "realsense": ("pyrealsense2",),
    "ros": ("rosbags",),
    "service": ("fastapi", "anyio", "starlette", "pydantic", "uvicorn", "python_multipart"),
    "serving": ("grpc", "tensorflow_serving"),
    "train": ("tensorflow", "keras", "tensorflow_datasets", "sklearn", "joblib", "ai_edge_quantizer"),
}


def advice(error: BaseException, purpose: str = "this") -> str | None:
    """What to install, if `error` is a failure to find an extra's module."""
    package = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else None
    extra = next((extra for extra, modules in MODULES.items() if package in modules), None)
    return extra and f"{purpose} needs the {extra} extra; in facedi's folder, run: pip install '.[{extra}]'"


@contextmanager
def needed_for(purpose: str) -> Iterator[None]:
    """Put around an optional import that Python callers reach. Commands give the same advice without it."""
    try:
        yield
    except ImportError as error:  # an installed package can still lack a system library, such as libusb
        raise FacediError(advice(error, purpose) or f"{purpose} needs a library: {first_line(error)}") from None
