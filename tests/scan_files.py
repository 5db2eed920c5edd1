"""Writers for each cloud and mesh format, straight from its specification and without the readers' libraries."""

import io
import json
import struct
import zipfile

import numpy as np


def _rows(points, separator=" ", prefix=""):
    return "".join(prefix + separator.join(map(repr, row)) + "\n" for row in points.tolist())


def _ply_header(encoding, points, faces=()):
    mesh = f"element face {len(faces)}\nproperty list uchar int vertex_indices\n" if len(faces) else ""
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "quality"))
    return f"ply\nformat {encoding} 1.0\ncomment test\nelement vertex {len(points)}\n{properties}{mesh}end_header\n"


def ply_ascii(points, faces=()):
    body = _rows(np.column_stack([points, np.ones(len(points))])) + _rows(np.array(faces), prefix="3 ")
    return (_ply_header("ascii", points, faces) + body).encode()


def ply_binary(points, faces=(), order="<"):
    header = _ply_header("binary_little_endian" if order == "<" else "binary_big_endian", points, faces)
    vertices = np.column_stack([points, np.ones(len(points))]).astype(order + "f4").tobytes()
    return header.encode() + vertices + b"".join(struct.pack(order + "B3i", 3, *face) for face in faces)


def obj(points, faces=()):
    return (
        "# test\nmtllib missing.mtl\n" + _rows(points, prefix="v ") + _rows(np.array(faces) + 1, prefix="f ")
    ).encode()


def stl(points, faces):
    triangles = b"".join(struct.pack("<12fH", 0, 0, 0, *points[face].ravel(), 0) for face in faces)
    return bytes(80) + struct.pack("<I", len(faces)) + triangles


def glb(points, faces=(), edit=lambda document, content: None, kind="<f4"):
    positions, indices = points.astype(kind).tobytes(), np.array(faces, "<u4").tobytes()
    primitive = {"attributes": {"POSITION": 0}, "mode": 4 if indices else 0} | ({"indices": 1} if indices else {})
    parts = [
        (0, len(positions), 5126, len(points), "VEC3"),
        (len(positions), len(indices), 5125, 3 * len(faces), "SCALAR"),
    ]
    parts = parts[: 1 + bool(indices)]
    document = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "buffers": [{"byteLength": len(positions + indices)}],
        "bufferViews": [{"buffer": 0, "byteOffset": part[0], "byteLength": part[1]} for part in parts],
        "accessors": [
            {"bufferView": i, "componentType": p[2], "count": p[3], "type": p[4]} for i, p in enumerate(parts)
        ],
    }
    edit(document, positions + indices)
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(positions + indices), b"BIN\0")
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks + positions + indices)) + chunks + positions + indices


def quantised_glb(points, faces=()):
    """As gltfpack writes it: 16-bit fractions in rows of 8 bytes, which the node scales and moves."""
    low, span = points.min(0), np.ptp(points, axis=0).max()

    def edit(document, _):
        document["extensionsUsed"] = document["extensionsRequired"] = ["KHR_mesh_quantization"]
        document["accessors"][0] |= {"componentType": 5123, "normalized": True}
        document["bufferViews"][0]["byteStride"] = 8
        document["nodes"][0] |= {"translation": low.tolist(), "scale": [float(span)] * 3}

    return glb(np.pad(np.rint((points - low) / span * 65535), ((0, 0), (0, 1))), faces, edit, "<u2")


def ply_polygons(points, polygons, encoding="binary_little_endian"):
    """Polygons of any size, between other properties and elements, as MeshLab and PCL write them."""
    header = (
        f"ply\nformat {encoding} 1.0\ncomment t\xeate.jpg\nelement material 1\nproperty uchar red\n"
        f"element vertex {len(points)}\nproperty uchar label\nproperty double z\nproperty double y\n"
        f"property double x\nelement edge 0\nelement face {len(polygons)}\nproperty short flags\n"
        "property list uchar uint vertex_index\nproperty list int float texcoord\n"
        "element camera 1\nproperty float view_px\nend_header\n"
    )
    rows = [("B", [7]), *(("B3d", [1, *point[::-1]]) for point in points.tolist())]
    for polygon in polygons:
        size = len(polygon)
        rows.append((f"hB{size}Ii{2 * size}f", [-1, size, *polygon, 2 * size, *[0.5] * (2 * size)]))
    rows.append(("f", [0]))
    if encoding == "ascii":
        return (header + "".join(" ".join(map(str, row)) + " \n" for _, row in rows)).encode("latin-1")
    order = "<" if "little" in encoding else ">"
    return header.encode("latin-1") + b"".join(struct.pack(order + form, *row) for form, row in rows) + b"\n"


def stl_ascii(points, faces):
    facets = (f"facet normal 0 0 1\n outer loop\n{_rows(points[face], prefix='  vertex ')} endloop\n" for face in faces)
    return ("solid vertex colours\n" + "endfacet\n".join(facets) + "endfacet\nendsolid\n").encode()


def pcd(points, encoding):
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
        f"WIDTH {len(points)}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(points)}\nDATA {encoding}\n"
    ).encode()
    if encoding == "binary_compressed":
        planes = points.T.astype("<f4").tobytes()
        literals = b"".join(
            bytes([len(planes[i : i + 32]) - 1]) + planes[i : i + 32] for i in range(0, len(planes), 32)
        )
        return header + struct.pack("<II", len(literals), len(planes)) + literals
    return header + (_rows(points).encode() if encoding == "ascii" else points.astype("<f4").tobytes())


def npy(points):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {points.shape}}}".ljust(117) + "\n"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + points.astype("<f8").tobytes()


def vrml(points, faces=(), version=2, transform=""):
    coordinates = "point [\n" + _rows(points).replace("\n", ",\n") + "]"
    corners = "coordIndex [\n" + _rows(np.array(faces), ", ").replace("\n", ", -1,\n") + "]"
    if version == 1:
        shape = f"Transform {{ {transform} }} Coordinate3 {{ {coordinates} }} IndexedFaceSet {{ {corners} }}"
        return f"#VRML V1.0 ascii\nSeparator {{ {shape} }}\n".encode()
    texture = 'appearance Appearance { texture ImageTexture { url "F0001 #1}.bmp" } }'
    places = "texCoord TextureCoordinate { point [ 0 0, 1 1 ] } texCoordIndex [ 0 1 1 -1 ]"
    shape = (
        f"Shape {{ {texture} geometry IndexedFaceSet {{ {places} {corners} coord Coordinate {{ {coordinates} }} }} }}"
    )
    return f"#VRML V2.0 utf8\n# point [ 1 2 3 ]\nDEF _3d Transform {{ children [ {shape} ] {transform} }}\n".encode()


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, compression)
    return content.getvalue()


def usda(points, faces):
    """The text of a mesh, to follow a layer's first line."""
    return (
        f'def Mesh "Face" {{\n point3f[] points = {list(map(tuple, points.tolist()))}\n'
        f" int[] faceVertexCounts = {list(map(len, faces))}\n"
        f" int[] faceVertexIndices = {[int(corner) for face in faces for corner in face]}\n}}\n"
    )


def exr(depth, names="R"):
    import OpenEXR

    channels = {name: np.ascontiguousarray(depth, np.float32) for name in names}
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(content := io.BytesIO())
    return content.getvalue()


CLOUDS = {
    "ascii.ply": ply_ascii,
    "little.ply": ply_binary,
    "big.PLY": lambda points: ply_binary(points, order=">"),
    "points.obj": obj,
    "points.glb": glb,
    "ascii.pcd": lambda points: pcd(points, "ascii"),
    "binary.pcd": lambda points: pcd(points, "binary"),
    "compressed.pcd": lambda points: pcd(points, "binary_compressed"),
    "points.xyz": lambda points: _rows(points).encode(),
    "points.csv": lambda points: ("x,y,z\n" + _rows(points, ",")).encode(),
    "points.npy": npy,
}
MESHES = {"ascii.ply": ply_ascii, "binary.ply": ply_binary, "mesh.obj": obj, "mesh.stl": stl, "mesh.glb": glb}
MESHES |= {"ascii.stl": stl_ascii, "quantised.glb": quantised_glb, "lists.ply": ply_polygons}
MESHES |= {"second.wrl": vrml, "first.wrl": lambda points, faces: vrml(points, faces, version=1)}


def grid_mesh(scan, step=1, most_step_mm=12):
    """A depth frame's points and the triangles between neighbours, less any points that none of them use."""
    index = np.full(scan.depth.shape, -1)
    index[scan.depth > 0] = np.arange(len(scan.points))
    index = index[::step, ::step]
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, :-1], index[1:, 1:]
    faces = np.concatenate([np.stack(corners, -1).reshape(-1, 3) for corners in ((a, c, d), (a, d, b))])
    faces = faces[(faces >= 0).all(1)]
    faces = faces[np.ptp(scan.points[faces][..., 2], axis=1) < most_step_mm * step]
    used, faces = np.unique(faces, return_inverse=True)
    return scan.points[used], faces.reshape(-1, 3)
