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

# The graph always gives an embedding, so check that it saw a face.
if not (face["confidence"] >= 0.5 and face["quality"] >= 0.15):
    sys.exit("no face found")
print(face["embedding"].tolist())
