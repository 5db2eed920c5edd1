"""The outside peer: Open3D's point-to-plane ICP against every gallery scan, starting from facedi's alignment."""

import time

import numpy as np
import open3d as o3d

from facedi_tf import Recognizer, ScanError
from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.evaluation.scores import Scores

_FACE_CENTRE, _FACE_RADIUS_MM = np.array([0, 5, -40]), 90
_PAIRING_MM, _MOST_RESIDUAL_MM = 10.0, 4.0
_registration = o3d.pipelines.registration


def icp_scores(corpus: Corpus, split: Split) -> tuple[Scores, float]:
    """Minus the mean distance from the gallery surface, and the milliseconds a probe."""
    recognizer = Recognizer.load()

    def face(record: Record) -> o3d.geometry.PointCloud | None:
        try:
            found = recognizer.analyse(corpus.read(record).scan)
        except ScanError:
            return None
        points = (found.scan.points - found.nose_tip) @ found.pose
        points = points[np.linalg.norm(points - _FACE_CENTRE, axis=1) < _FACE_RADIUS_MM]
        return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points.astype(float)))

    gallery = [face(record) for record in split.gallery]
    for cloud in filter(None, gallery):
        cloud.estimate_normals(o3d.geometry.KDTreeSearchParamRadius(10))
    start = time.perf_counter()
    probes = [cloud and cloud.voxel_down_sample(4) for cloud in map(face, split.probes)]
    matrix = np.array(
        [[_score(probe, target) if probe and target else -np.inf for target in gallery] for probe in probes]
    )
    subjects = (np.array([record.subject for record in part]) for part in (split.probes, split.gallery))
    return Scores(matrix, *subjects), 1000 * (time.perf_counter() - start) / len(probes)


def _score(probe: o3d.geometry.PointCloud, target: o3d.geometry.PointCloud) -> float:
    method, limit = (
        _registration.TransformationEstimationPointToPlane(),
        _registration.ICPConvergenceCriteria(max_iteration=10),
    )
    result = _registration.registration_icp(probe, target, _PAIRING_MM, np.eye(4), method, limit)
    ours, theirs = np.asarray(result.correspondence_set).T
    if len(ours) == 0:
        return -_MOST_RESIDUAL_MM
    moved = np.asarray(probe.points)[ours] @ result.transformation[:3, :3].T + result.transformation[:3, 3]
    residuals = np.abs(((moved - np.asarray(target.points)[theirs]) * np.asarray(target.normals)[theirs]).sum(1))
    return -float(np.minimum(residuals, _MOST_RESIDUAL_MM).mean())
