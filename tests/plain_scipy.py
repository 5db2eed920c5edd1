"""The thesis's preprocessing written the obvious way: the rival in benchmarks, and the oracle in tests."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation


def symmetric_fill(points: np.ndarray) -> np.ndarray:
    tree, mirrored = cKDTree(points), points * [-1, 1, 1]
    for _ in range(20):
        partners = points[tree.query(mirrored)[1]]
        rotation = Rotation.align_vectors(partners - partners.mean(0), mirrored - mirrored.mean(0))[0]
        previous, mirrored = mirrored, rotation.apply(mirrored - mirrored.mean(0)) + partners.mean(0)
        if np.abs(mirrored - previous).mean() < 0.03:
            break
    return np.concatenate([points, mirrored[cKDTree(points[:, :2]).query(mirrored[:, :2])[0] > 2]])


def gridfit(points: np.ndarray, size: int = 100) -> np.ndarray:
    xy = points[:, :2].astype(float)
    position = (xy - xy.min(0)) / np.ptp(xy, axis=0) * (size - 1)
    cell = np.minimum(position.astype(int), size - 2)
    u, v = (position - cell).T
    corner, lower = cell[:, 1] * size + cell[:, 0], u >= v
    nodes = [corner, corner + 1, corner + size, corner + size + 1]
    weights = [np.where(lower, 1 - u, 1 - v), lower * (u - v), ~lower * (v - u), np.where(lower, v, u)]
    rows = np.tile(np.arange(len(points)), 4)
    fit = sparse.csr_array((np.concatenate(weights), (rows, np.concatenate(nodes))), (len(points), size * size))
    second = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(size - 2, size))
    bend = sparse.vstack([sparse.kron(sparse.eye_array(size), second), sparse.kron(second, sparse.eye_array(size))])
    normal = fit.T @ fit + (fit.sum(0).max() / 8) ** 2 * (bend.T @ bend)
    return spsolve(normal.tocsc(), fit.T @ points[:, 2].astype(float)).reshape(size, size)
