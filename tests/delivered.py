"""FRGC, Bosphorus, EURECOM and RAP3DF as they are delivered, quirks included, with synthetic faces inside.

Written from the format descriptions, and sharing no code with the readers.
"""

import gzip
import json
import struct

import numpy as np
from PIL import Image

from tests.faces import shot

EURECOM_VARIATIONS = (
    "Neutral Smile OpenMouth LeftProfile RightProfile OcclusionEyes OcclusionMouth OcclusionPaper LightOn".split()
)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def planes(taken):
    """(3, rows, columns) of x, y and z, with NaN where there is no reading."""
    grid = np.full((*taken.depth.shape, 3), np.nan)
    grid[taken.depth > 0] = taken.points
    return grid.transpose(2, 0, 1)


def colour(path, person):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(person).integers(256, size=(6, 5, 3), dtype=np.uint8)).resize((50, 60)).save(
        path
    )


def abs_text(xyz):
    flags = np.isfinite(xyz[2]).ravel()
    values = np.nan_to_num(xyz, nan=-999999).reshape(3, -1)
    lines = ["%d " * len(flags) % tuple(flags.tolist())] + ["%f " * len(flags) % tuple(row.tolist()) for row in values]
    return f"{xyz.shape[1]} rows\n{xyz.shape[2]} columns\npixels (flag X Y Z):\n" + "\n".join(lines) + "\n"


def bnt_bytes(xyz, name=b"scan.png"):
    _, rows, columns = xyz.shape
    five = np.concatenate([np.nan_to_num(xyz, nan=-1e9), np.zeros((2, rows, columns))])[:, ::-1]
    header = struct.pack("<HHdH", rows, columns, -1e9, len(name)) + name + struct.pack("<I", five.size)
    return header + five.astype("<f8").tobytes()


def frgc(folder, people=4):
    root = folder / "FRGC-2.0-dist" / "nd1"
    for person in range(people):
        for take, (season, number) in enumerate([("Fall2003", "07"), ("Spring2004", "546"), ("Spring2003", "01")]):
            xyz = planes(shot(person, take, distance=1500, field=420, finest_pixel=3.0))
            xyz[2, -3, len(xyz[2]) // 2] += 400  # a spike, nearer than the nose
            name = root / f"{season}range" / f"0{2463 + person}d{number}"
            write(name.with_suffix(".abs.gz"), gzip.compress(abs_text(xyz).encode(), 1))
            colour(name.with_name(f"0{2463 + person}d{int(number) + 1:02d}.ppm"), person)
            if person == 0:
                write(name.with_suffix(".abs"), abs_text(xyz))  # unzipped in place
    return folder


def bosphorus(folder, people=4):
    for person in range(people):
        part = folder / f"BosphorusDB_p{1 + person // 2}" / f"bs{person:03d}"
        for take, label in enumerate(["N_N_0", "N_N_1", "E_HAPPY_0", "YR_R10_0"]):
            taken = shot(person, take, field=220, torso=False, finest_pixel=2.5)
            shift = np.array([0, 0, 780])  # the origin is near the face, so z can be positive
            xyz = planes(taken) + shift[:, None, None]
            xyz[0, 44, 44] = np.nan  # the marker in one coordinate only
            stem = part / f"bs{person:03d}_{label}"
            write(stem.with_suffix(".bnt"), bnt_bytes(xyz))
            colour(stem.with_suffix(".png"), person)
            nose = taken.nose_tip + shift
            marks = {"Chin middle": nose + [0, -70, -20]} | ({} if (person, take) == (1, 1) else {"Nose tip": nose})
            lines = [
                "# 3D landmarks",
                *(["*", "A note", "of two lines"] if take == 2 else []),
                "",
                f"{len(marks)} landmarks",
            ]
            lines += [line for name, point in marks.items() for line in (name, " ".join(f"{v:.3f}" for v in point))]
            if (person, take) != (2, 1):
                write(stem.with_suffix(".lm3"), "\r\n".join(lines) + "\r\n")
    return folder


def eurecom(folder, people=4, variations=("Neutral", "Smile", "LeftProfile")):
    root = folder / "EURECOM_Kinect_Face_Dataset" / "EURECOM_Kinect_Face_Dataset"
    for person in range(people):
        for session in (1, 2):
            base, tag = root / f"{person + 1:04d}" / f"s{session}", f"{person + 1:04d}_s{session}"
            write(base / "3DObj" / "Thumbs.db", b"\xd0\xcf")
            for take, variation in enumerate(variations):
                yaw = 60 * ("Profile" in variation)
                taken = shot(person, 10 * session + take, distance=740, room=True, yaw=yaw, finest_pixel=3.0)
                points = np.nan_to_num(planes(taken)).reshape(3, -1).T
                points[:5] = [3, 4, 0]  # invalid, though x and y are set
                write(
                    base / "3DObj" / f"depth_{tag}_{variation}.obj",
                    "v %f %f %f\n" * len(points) % tuple(points.ravel()),
                )
                colour(base / "RGB" / f"rgb_{tag}_{variation}.bmp", person)
                marks = taken.nose_tip + [
                    [-31, 30, -35],
                    [31, 30, -35],
                    [0, 0, 0],
                    [-24, -35, -25],
                    [24, -35, -25],
                    [0, -70, -20],
                ]
                if (person, session, variation) == (0, 2, "Smile"):
                    marks[2] = [0, 0, 0]  # occluded, and so off the face
                if not yaw:
                    text = "".join("\t".join(f"{value:.2f}" for value in row) + "\n" for row in marks)
                    write(base / "Mark" / "Mark3DObj" / f"depth_{tag}_{variation}_Points_OBJ.txt", text)
    return folder


def rap3df_frame(person, take, distance):
    depth = shot(person, take + 5, distance=distance, finest_pixel=distance / 365, field=149 * distance / 365).depth[
        :, 15:134
    ]
    codes = np.where(depth < 1026, (depth - 514) / 4, 128 + (depth - 1028) / 8)
    return np.where(depth > 0, np.rint(codes).clip(0, 255), 0).astype("<u2").tobytes()


def rap3df(folder, people=4):
    index = {"_faces": []}
    for person in range(people):
        write(folder / "rap3df_data" / f"N{person}" / "k1_box_xyz_depth.data", rap3df_frame(person, 0, 800))
        write(
            folder / "rap3df_data" / f"N{person}" / "tests" / "ABCk1_box_xyz_depth.data", rap3df_frame(person, 1, 800)
        )
        frames = index[f"F{person}"] = {"demography": None}
        for take, variation in enumerate(["front", "left", "burned"] + ["burned"] * (person == 0)):
            name = f"rap3df_data_02/F{person}/depth_bgRm_00{take}.data"
            write(folder / name, rap3df_frame(person, take, 1200))
            frames.setdefault(variation, []).append({"depth_data_with_bg": name})
    write(folder / "rap3df_data_02" / "database.json", json.dumps(index))
    return folder


WRITERS = {"frgc": frgc, "bosphorus": bosphorus, "eurecom": eurecom, "rap3df": rap3df}
