"""Running a compact bundle, whose graph finds the face itself."""

from dataclasses import replace

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.errors import ScanError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.locating import LEAST_CONFIDENCE, _is_face, _look, find_face
from facedi_tf.recognition.model import Graph
from facedi_tf.scans import Scan

_HEAD_MM = 170


class CompactRunner:
    finds_pose = True

    def __init__(self, bundle: Bundle, graph: Graph) -> None:
        self._graph = graph

    def analyse(self, scan: Scan) -> Face:
        return find_face(self._graph, scan)

    def embed(self, scan: Scan) -> np.ndarray:
        return self.analyse(scan).embedding

    def faces(self, scan: Scan, search: bool) -> list[Face]:
        try:
            face = self.analyse(scan) if search else _look(self._graph, scan)
        except ScanError:
            return []
        found: list[Face] = []
        scan, rest = face.scan, face.scan.points
        while _is_face(face, LEAST_CONFIDENCE):
            found.append(replace(face, scan=scan))
            rest = rest[np.linalg.norm(rest - face.nose_tip, axis=1) > _HEAD_MM]
            if not len(rest):
                break
            face = _look(self._graph, Scan(rest))
        return sorted(found, key=lambda face: -face.nose_tip[2])

    def follow(self, scan: Scan, face: Face) -> Face | None:
        near = scan.points[np.linalg.norm(scan.points - face.nose_tip, axis=1) < _HEAD_MM + 50]
        found = _look(self._graph, Scan(near)) if len(near) else None
        return replace(found, scan=scan) if found and _is_face(found, LEAST_CONFIDENCE) else None
