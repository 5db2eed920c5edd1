"""A depth frame -> an embedding, with nothing but LiteRT, NumPy and the model file.

python edge.py model.tflite depth_mm.npy FX FY CX CY
"""

import sys

import numpy as np

try:
    from ai_edge_litert.interpreter import Interpreter
except ImportError:  # only this older name has a wheel for a 32-bit Raspberry Pi
    from tflite_runtime.interpreter import Interpreter

model, frame, *intrinsics = sys.argv[1:]
embed = Interpreter(model).get_signature_runner("embed_depth")
face = embed(depth=np.load(frame).astype(np.float32), intrinsics=np.array(intrinsics, np.float32))

if face["refusal"]:  # docs/export.md gives each number's cause
    sys.exit(f"no usable face (refusal {face['refusal']:.0f})")
print(face["embedding"].tolist())
