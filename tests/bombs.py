"""Files of under 1 MB that declare, unpack to, or repeat far more. Each function yields (name, content)."""

import gzip
import io
import json
import struct
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from tests import recordings, scan_files
from tests.scan_files import zipped

_TRIANGLE = np.array([[0, 0, -700.0], [3000, 0, -700], [0, 3000, -700]])
_METADATA = json.dumps({"K": [500, 0, 0, 0, 500, 0, 320, 240, 1], "w": 640, "h": 480})


def _saved(image, kind, **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def _chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def _png(width, height, *chunks):
    header = _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, 0, 0, 0, 0))
    pixels = _chunk(b"IDAT", zlib.compress((b"\0" + b"\3\0" * width) * height))
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks[:2]) + pixels + b"".join(chunks[2:]) + _chunk(b"IEND", b"")


def _tiff(tags, body=b""):
    entries = b"".join(struct.pack("<HHII", *tag) for tag in tags)
    return b"II*\0" + struct.pack("<I", 8 + len(body)) + body + struct.pack("<H", len(tags)) + entries + bytes(4)


def images():
    yield "huge.png", _png(5120, 3840)
    yield "largest.png", _png(2360, 1770)

    def control(number, width, height):
        return _chunk(b"fcTL", struct.pack(">5I2H2B", number, width, height, 0, 0, 1, 30, 0, 0))

    dots = (
        control(2 * n + 1, 1, 1) + _chunk(b"fdAT", struct.pack(">I", 2 * n + 2) + zlib.compress(b"\0\3\0"))
        for n in range(9999)
    )
    yield "frames.png", _png(2000, 1500, _chunk(b"acTL", struct.pack(">II", 10_000, 0)), control(0, 2000, 1500), *dots)
    yield (
        "largest.tiff",
        _saved(Image.fromarray(np.full((1770, 2360), 0.8, "f4")), "tiff", compression="tiff_adobe_deflate"),
    )
    yield "tags.tiff", _tiff([(1000 + tag, 7, 400_000, 8) for tag in range(40_000)], bytes(400_000))
    grey = {256: 16, 257: 12, 258: 16, 259: 8, 262: 1, 322: 32_000, 323: 32_000, 324: 8, 325: 99}
    yield "tile.tiff", _tiff([(tag, 4, 1, value) for tag, value in grey.items()], zlib.compress(bytes(99)).ljust(100))
    np.save(content := io.BytesIO(), np.ones((4500, 9, 12), np.uint16))
    yield "frames.npy", content.getvalue()


def meshes():
    def glb(edit, points=_TRIANGLE):
        return scan_files.glb(points, [[0, 1, 2]], lambda document, _: edit(document))

    def zeros(document, count):
        document["accessors"].append({"componentType": 5126, "count": count, "type": "VEC3"})
        return len(document["accessors"]) - 1

    def morphs(document, count, targets):
        (primitive,) = document["meshes"][0]["primitives"]
        primitive["attributes"]["POSITION"] = zeros(document, count)
        primitive["targets"], document["meshes"][0]["weights"] = [primitive["attributes"]] * targets, [1] * targets

    def instances(document, count):
        document["nodes"], document["scenes"] = [{"mesh": 0, "scale": [1, 1, 2]}] * count, []

    yield "zeros.glb", glb(lambda document: morphs(document, 19_000_000, 0))
    yield "largest.glb", glb(lambda document: morphs(document, 1_000_000, 0))
    yield "morphs.glb", glb(lambda document: morphs(document, 1000, 20_000))
    yield "parts.glb", glb(lambda document: (morphs(document, 1, 10_000), instances(document, 20_000)))
    yield "instances.glb", glb(lambda document: instances(document, 10_000), _TRIANGLE.repeat(10_000, 0))
    yield "wide.stl", scan_files.stl(_TRIANGLE, [[0, 1, 2]])
    yield "fans.obj", scan_files.obj(_TRIANGLE) + b"f" + b" 1 2 3" * 165_000
    fans = scan_files.ply_binary(_TRIANGLE, [[0, 1, 2]])[:-13].replace(b"uchar int", b"uchar uchar")
    yield "fans.ply", fans.replace(b"face 1", b"face 3900") + (b"\xff" + b"\0\1\2" * 85) * 3900
    lists = b"property list uchar uchar a\n" * 2000
    yield "lists.ply", fans.replace(b"face 1\n", b"face 450\n" + lists) + bytes(2000) + b"\1" + bytes(920_000)
    doubled = "".join(f"DEF n{n + 1} Group {{ children [ USE n{n} USE n{n} ] }}\n" for n in range(60))
    yield "doubled.wrl", scan_files.vrml(_TRIANGLE, [[0, 1, 2]]).replace(b"_3d", b"n0") + doubled.encode()
    yield "nodes.wrl", gzip.compress(b"#VRML V2.0 utf8\n" + b"{}" * 3_000_000)
    yield "fans.wrl", gzip.compress(scan_files.vrml(_TRIANGLE).replace(b"Index [\n", b"Index [" + b"0 1 2 " * 490_000))


def text():
    for count in (1_000_000, 20_000_000):
        yield f"{count}.abs.gz", gzip.compress(b"1 rows\n%d columns\npixels\n" % count + (b"1 " * count + b"\n") * 4, 1)
    runs = b"1 rows\n1000000 columns\npixels\n" + (b"1 0 " * 500_000 + b"\n") * 4
    yield "runs.abs.gz", gzip.compress(runs, 1)
    for count in (2_700_000, 7_000_000):
        packed = b"\3" + struct.pack("<f", 1) + b"\xe0\xff\3" * (count * 12 // 264)
        size = 4 + 264 * (count * 12 // 264)
        packed += (b"\3" + struct.pack("<f", 1)) * ((12 * (count + 1) - size) // 4)
        header = scan_files.pcd(np.ones((7, 3)), "binary_compressed").partition(b"compressed\n")[0] + b"compressed\n"
        sizes = struct.pack("<II", len(packed), 12 * (count + 1))
        yield f"{count}.pcd", header.replace(b"POINTS 7", b"POINTS %d" % (count + 1)) + sizes + packed
    yield "header.csv", b"x,y,z," + b",".join(b"c%d" % n for n in range(120_000)) + b"\n1,2,3\n"
    yield "empty.csv", (b"700" + b"," * 999 + b"700\n") * 900
    yield "digits.csv", b"1" * 100_000 + b"x,2,3\n"
    yield "camera_digits.csv", b"1" * 100_000 + b"x,2,3\n"
    yield "camera_cells.csv", (b"1,234," * 99 + b"\n") * 199
    yield "camera_lists.yaml", b"K: [" + b"[]," * 330_000 + b"]"
    yield "camera_keys.json", b"[" + b'{"a":{}},' * 110_000 + b"{}]"
    yield "camera_shape.npy", scan_files.npy(np.zeros((0, 3))).replace(b"(0, 3)}       ", b"(19000000, 0)}")


def phone():
    import lzfse

    yield "huge.exr", scan_files.exr(np.ones((3840, 5120)))
    yield "largest.exr", scan_files.exr(np.ones((1770, 2360)))
    block = lzfse.compress(bytes(4 << 20))
    yield (
        "blocks.r3d",
        zipped({"metadata": _METADATA, "rgbd/0.depth": block[:-4] * 900 + block[-4:]}, zipfile.ZIP_DEFLATED),
    )
    yield "member.r3d", zipped({"metadata": _METADATA, "rgbd/0.depth": bytes(300 << 20)}, zipfile.ZIP_DEFLATED)
    frame = lzfse.compress(np.ones((1500, 2000), "<f4").tobytes())
    frames = {f"rgbd/{number}.depth": frame for number in range(999)}
    yield "frames.r3d", zipped({"metadata": _METADATA} | frames, zipfile.ZIP_DEFLATED)
    doubled = "".join(
        f'def "N{n + 1}" {{\n def "A" (references = </N{n}>) {{}}\n def "B" (references = </N{n}>) {{}}\n}}\n'
        for n in range(40)
    )
    mesh = scan_files.usda(_TRIANGLE, [[0, 1, 2]]).replace("Face", "N0")
    yield "doubled.usdz", zipped({"a.usda": "#usda 1.0\n" + mesh + doubled})


def bags():
    from rosbags.rosbag1 import Writer

    for name, side, count in (("huge.bag", 12_000, 1), ("frames.bag", 2000, 50)):
        with tempfile.TemporaryDirectory() as folder:
            (writer := Writer(Path(folder, name))).set_compression(Writer.CompressionFormat.BZ2)
            moment = {"/depth/image": recordings.image(np.full((side * 3 // 4, side), 1 << 9 | 2, np.uint16))}
            yield name, recordings.write_bag(writer, 1, [moment] * count).read_bytes()
