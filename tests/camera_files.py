"""One camera, as each tool saves it."""

import json
from dataclasses import replace

from facedi_tf import Camera

PINHOLE = Camera(640, 480, 500.5, 505, 321, 239.25)
D = [0.1, -0.2, 0.001, -0.002, 0.05]
WITH_LENS = replace(PINHOLE, distortion=D)
K = [500.5, 0, 321, 0, 505, 239.25, 0, 0, 1]
ROWS = [K[:3], K[3:6], K[6:]]
FIELDS = {"width": 640, "height": 480, "fx": 500.5, "fy": 505, "cx": 321, "cy": 239.25}
COLOUR = {"width": 1280, "height": 720, "fx": 910, "fy": 910, "cx": 640, "cy": 360}
BY_NAME = {"k1": 0.1, "k2": -0.2, "k3": 0.05, "k4": 0, "k5": 0, "k6": 0, "p1": 0.001, "p2": -0.002}

_TOPIC = f"""header:
  stamp:
    sec: 17
  frame_id: camera_depth_optical_frame
height: 480
width: 640
distortion_model: "plumb_bob"
D: {D}
K: {K}
R: [1, 0, 0, 0, 1, 0, 0, 0, 1]
P: [480, 0, 300, 0, 0, 480, 240, 0, 0, 0, 1, 0]
binning_x: 0
roi:
  x_offset: 0
  y_offset: 0
  height: 0
  width: 0
---
"""
_WITH_LENS = {
    "ros.yaml": f"""image_width: 640
image_height: 480
camera_name: depth
camera_matrix:
  rows: 3
  cols: 3
  data: {K}
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: {D}
projection_matrix:
  data: [480, 0, 300, 0, 0, 480, 240, 0, 0, 0, 1, 0]
""",
    "topic.txt": 2 * _TOPIC,
    "opencv.yml": """%YAML:1.0
---
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 5.005e+02, 0., 321., 0., 505.,
       2.3925e+02, 0., 0., 1. ]
distortion_coefficients: !!opencv-matrix
   dt: d
   data: [ 1e-1, -.2, 1e-3, -2e-3, 5e-2 ]
""",
    "kalibr.yaml": "cam0:\n  camera_model: pinhole\n  intrinsics: [500.5, 505, 321, 239.25]\n  resolution: [640, 480]\n"
    f"  distortion_model: radtan\n  distortion_coeffs: {D}\n",
    "script.json": json.dumps({"mtx": ROWS, "dist": [D]}),
    "realsense.json": json.dumps(FIELDS | {"model": "distortion.inverse_brown_conrady", "coeffs": D}),
    "orbbec.json": json.dumps(
        {"rgb_intrinsic": COLOUR, "rgb_distortion": {"k1": 0.3}, "depth_intrinsic": FIELDS, "depth_distortion": BY_NAME}
    ),
    "nested.json": json.dumps({"color": COLOUR, "depth": {"intrinsics": FIELDS, "distortion": BY_NAME}}),
    "kinect.json": json.dumps(FIELDS | BY_NAME | {"codx": 0, "cody": 0}),
}
VIEWER = (
    "Frame Info: \nType,Depth\nFormat,Z16\nFrame Number,88\nTimestamp (ms),15.50\nResolution x,640\nResolution y,480\n"
    "Bytes per pixel,2\n\nIntrinsic:,\nFx,500.500000\nFy,505.000000\nPPx,321.000000\nPPy,239.250000\n"
    "Distorsion,Brown Conrady\n"
)
_PINHOLES = {
    "k.json": json.dumps({"K": ROWS}),
    "open3d.json": json.dumps({"width": 640, "height": 480, "intrinsic_matrix": sum(zip(*ROWS, strict=True), ())}),
    "k.txt": "".join(" ".join(map(str, row)) + "\n" for row in ROWS),
    "typed.yaml": "\ufeff# me\r\nCamera.fx:\t500.5\r\nCamera.fy: 505\r\nCX: '321'\r\nc_y: 239.25\r\nsize: 640x480\r\n",
    "a_metadata.csv": VIEWER,
    "resaved_metadata.csv": VIEWER.replace(",", ";").replace(".", ","),
}
FORMS = _WITH_LENS | _PINHOLES
EXPECTED = dict.fromkeys(_WITH_LENS, WITH_LENS) | dict.fromkeys(_PINHOLES, PINHOLE)
