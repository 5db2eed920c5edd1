"""Depth images and NumPy arrays."""

import io
import math
from typing import IO, TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.extras import needed_for
from facedi_tf.scans import limits

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.PngImagePlugin import PngImageFile
    from PIL.TiffImagePlugin import TiffImageFile

SEVERAL_FRAMES = "holds several frames; read it with `read_frames` or `facedi watch`, or save one frame"
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_TILE_WIDTH, _TILE_HEIGHT = 322, 323  # TIFF tags
_READINGS = 16
_MOST_POINT_COLUMNS = 9  # position, normal and colour


class Depth(NamedTuple):
    """An image in the file's own units. One from a `.raw` file is flat until its camera gives it a shape."""

    values: np.ndarray


class _Metered:
    """A file that can be read only a few times over, since a TIFF's tags and strips may all name the same bytes."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._budget = file, limits.Budget(limits.remaining(file), _READINGS)

    def read(self, size: int = -1) -> bytes:
        content = self._file.read(size if size < limits.FILE_BYTES else -1)
        self._budget.spend(len(content))
        return content

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def opened(file: BinaryIO) -> PngImageFile | TiffImageFile:
    """A PNG or TIFF, whatever it is named. `Image.open` would add a warning and a limit of its own."""
    from PIL import PngImagePlugin, TiffImagePlugin

    is_png = file.read(len(PNG_SIGNATURE)) == PNG_SIGNATURE
    file.seek(0)
    return (PngImagePlugin.PngImageFile if is_png else TiffImagePlugin.TiffImageFile)(cast(BinaryIO, _Metered(file)))


def pixels(page: Image) -> np.ndarray:
    tags = getattr(page, "tag_v2", {})
    limits.check_count(max(page.width * page.height, int(tags.get(_TILE_WIDTH, 0)) * int(tags.get(_TILE_HEIGHT, 0))))
    if page.mode == "P":  # its values are places in a palette
        return np.asarray(page.convert("RGB"))
    return np.asarray(page)


def read_image(file: BinaryIO) -> Depth:
    with opened(file) as image:
        if image.format == "PNG" and image.is_animated:
            raise ScanError(SEVERAL_FRAMES, code="several_frames")
        values = pixels(image)
        if image.is_animated:
            image.seek(1)
            if image.height >= len(values):  # a smaller page is a thumbnail
                raise ScanError(SEVERAL_FRAMES, code="several_frames")
        return Depth(values)


def read_exr(file: IO[bytes]) -> Depth:
    with needed_for("reading EXR"):
        import OpenEXR

    content = file.read()
    parts = OpenEXR.File(io.BytesIO(content), header_only=True).parts
    header = parts[0].header
    if len(parts) > 1 or header["type"] not in (OpenEXR.scanlineimage, OpenEXR.tiledimage):
        raise ScanError("is a deep or multi-part EXR; save one flat image of depth")
    width, height = (int(last) - int(first) + 1 for first, last in zip(*header["dataWindow"], strict=True))
    tile = header["tiles"].xSize * header["tiles"].ySize if "tiles" in header else 0
    limits.check_count(max(width * height, tile))
    limits.check_unpacked(max(width * height, tile) * len(header["channels"]) * 4)
    channels = OpenEXR.File(io.BytesIO(content), separate_channels=True).channels()
    names = [name for name in channels if name in ("Z", "depth", "Y")] or [name for name in channels if name != "A"]
    first, *others = (channels[name].pixels for name in names)
    if not all(np.array_equal(first, other, equal_nan=True) for other in others):
        raise ScanError("is a colour picture, which holds no true depth; save depth as its only channel, or as Z")
    return Depth(first)


def read_raw(file: BinaryIO) -> Depth:
    """RealSense Viewer's snapshot: 16-bit values, row by row, and nothing else."""
    count = limits.remaining(file) // 2
    limits.check_count(count)
    return Depth(np.frombuffer(file.read(), "<u2", count))


def read_npy(file: BinaryIO) -> Depth | np.ndarray:
    npy = np.lib.format
    header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    whole_shape, columns_first, kind = header(file)
    if kind.hasobject:
        raise ScanError("is damaged, or holds Python objects, which are never loaded; save a plain array")
    shape = [length for length in whole_shape if length != 1]
    if len(shape) > 3 or (len(shape) == 3 and shape[2] > _MOST_POINT_COLUMNS):
        raise ScanError(SEVERAL_FRAMES, code="several_frames")
    is_depth = len(shape) == 2 and shape[1] > _MOST_POINT_COLUMNS
    limits.check_count(math.prod(shape if is_depth else shape[:-1]))
    content = limits.read_exactly(file, math.prod(shape) * kind.itemsize)
    array = np.frombuffer(content, kind).reshape(shape, order="F" if columns_first else "C")
    if is_depth or (array.ndim == 3 and kind.itemsize == 1):
        return Depth(array)
    return array[..., :3] if array.ndim else array
