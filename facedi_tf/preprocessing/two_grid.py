"""Solving a positive definite system whose unknowns lie on a square grid, by conjugate gradients.

Dividing by the diagonal takes out the rough part of the error. The smooth part, which would take thousands of steps
where a surface has no data, is solved exactly in a small basis of splines.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import blas, cholesky_banded, lapack

from facedi_tf.preprocessing.blas import one_blas_thread

Step = tuple[int, int]  # rows and columns from a node to a later one
Stencil = dict[Step, np.ndarray]  # for each step, the (size, size) matrix entries at the nodes that it starts from

_KNOT_SPACING, _DEGREE = 3, 2
_REACH = _DEGREE + 1  # how far apart two splines can be, and still meet through the stencil
_MOST_STEPS = 2000


def solve(stencil: Stencil, right_side: np.ndarray, tolerance: float) -> np.ndarray:
    """Ends when a step changes no node by over `tolerance`. Raises `LinAlgError` if there is no one solution."""
    size = len(right_side)
    matrix, last_energy = _matrix(stencil, size), np.inf
    solution, direction, residual = np.zeros(size * size), np.zeros(size * size), right_side.flatten()
    with one_blas_thread():
        roughly_solve = _preconditioner(stencil, size)
        for _ in range(_MOST_STEPS):
            guess = roughly_solve(residual)
            if (energy := residual @ guess) == 0:
                break
            direction = blas.daxpy(direction, guess, a=energy / last_energy)
            pushed = matrix @ direction
            length, last_energy = energy / (direction @ pushed), energy
            solution, residual = blas.daxpy(direction, solution, a=length), blas.daxpy(pushed, residual, a=-length)
            if abs(length * direction[blas.idamax(direction)]) < tolerance:
                break
        else:
            raise np.linalg.LinAlgError("the points do not span a surface")
    return solution.reshape(size, size)


def _preconditioner(stencil: Stencil, size: int) -> Callable[[np.ndarray], np.ndarray]:
    """It only steers the steps, so float32 is enough, and is twice as fast."""
    factor = cholesky_banded(_coarse_bands(stencil, size), overwrite_ab=True, lower=True, check_finite=False)
    factor, basis, inverse_diagonal = (a.astype(np.float32) for a in (factor, _basis(size), 1 / stencil[0, 0]))
    transposed = basis.T.copy()

    def roughly_solve(residual: np.ndarray) -> np.ndarray:
        grid = residual.astype(np.float32).reshape(size, size)
        weights = lapack.spbtrs(factor, (transposed @ grid @ basis).ravel(), lower=True)[0]
        grid *= inverse_diagonal
        grid += basis @ weights.reshape(len(transposed), -1) @ transposed
        return grid.astype(np.float64).ravel()

    return roughly_solve


def _matrix(stencil: Stencil, size: int) -> sparse.dia_array:
    diagonals = {}
    for (down, across), entries in stencil.items():
        offset = down * size + across
        diagonals[-offset], diagonals[offset] = entries.ravel(), np.roll(entries.ravel(), offset)
    return sparse.dia_array((np.stack([*diagonals.values()]), [*diagonals]), shape=(size * size,) * 2)


@cache
def _basis(size: int) -> np.ndarray:
    """(size, splines): evenly spaced B-splines along one axis."""
    spans = max((size - 1) // _KNOT_SPACING, 1)
    knots = np.arange(-_DEGREE, spans + _DEGREE + 1.0)
    return BSpline.design_matrix(np.linspace(0, spans, size), knots, _DEGREE).toarray()


@cache
def _pairs(size: int, *steps: int) -> sparse.csr_array:
    """(shifts x splines, steps x size): each spline at a node, times a nearby one at the node a step further on."""
    basis, shifts = _basis(size), range(2 * _REACH + 1)
    laters = [np.pad(basis[step:], ((0, step), (_REACH, _REACH))) for step in steps]
    products = [[basis * later[:, shift : shift + basis.shape[1]] for shift in shifts] for later in laters]
    return sparse.csr_array(np.block(products).T)


def _coarse_bands(stencil: Stencil, size: int) -> np.ndarray:
    """The matrix between products of splines, in LAPACK's lower band form."""
    count = _basis(size).shape[1]
    by_rows: dict[int, np.ndarray] = {}
    for (down, right), entries in stencil.items():  # half of the matrix: its transpose is the other
        part = _pairs(size, right) @ (entries.T / 2 if down == right == 0 else entries.T)
        by_rows[down] = by_rows.get(down, 0) + part
    half = (_pairs(size, *by_rows) @ np.vstack([part.T for part in by_rows.values()])).reshape(
        2 * _REACH + 1, count, -1, count
    )
    bands = np.zeros((_REACH * (count + 1) + 1, count * count), order="F")
    for down, right in np.ndindex(half.shape[0], half.shape[2]):
        offset, entries = (down - _REACH) * count + right - _REACH, half[down, :, right].ravel()
        if offset >= 0:
            bands[offset] += entries
        if offset <= 0:
            bands[-offset, : len(entries) + offset] += entries[-offset:]
    return bands
