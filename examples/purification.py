"""Finds the density matrix of H·c = E·S·c by purification, without an eigensolver.

./dev exec python examples/purification.py [--size 1500] [--ranks 2]
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

import tilewise as tw

Array = NDArray[np.complex128]

MAX_ITERATIONS = 100
# Of trace(X − X²), which the last two iterations square.
TOLERANCE = 1e-7


def density_matrix(s: tw.Session, h: tw.Matrix, overlap: tw.Matrix, occupied: int) -> tw.Matrix:
    """The sum of c·cᴴ over the `occupied` lowest states, by Niklasson's second-order method."""
    n = len(h)
    z = s.solve_triangular(s.cholesky(overlap), s.eye(n, dtype=h.dtype), lower=True)
    orthogonal = z @ h @ z.H
    radius = float(orthogonal.norm(1))
    x = s.combine(orthogonal, alpha=-0.5 / radius, gamma=0.5)  # eigenvalues in [0, 1]
    for _ in range(MAX_ITERATIONS):
        # Asked for before the product, so that they arrive while it runs.
        pending = x.trace(), x.norm()
        square = x.H @ x
        trace, square_trace = complex(pending[0]).real, float(pending[1]) ** 2
        if abs(trace - square_trace) < TOLERANCE:
            # X² and 2X − X², one after the other, square the error at 0 and at 1.
            states = s.combine(square, square.H @ square, alpha=2, beta=-1) @ z
            return states.H @ states
        too_many = abs(square_trace - occupied) < abs(2 * trace - square_trace - occupied)
        x = square if too_many else s.combine(x, square, alpha=2, beta=-1)
    raise RuntimeError(f"no projector after {MAX_ITERATIONS} iterations; is there a gap?")


def insulator(s: tw.Session, n: int) -> tuple[tw.Matrix, tw.Matrix]:
    """H and S of a model with two bands of equal size, and a gap between them."""

    def noise(seed: int, radius: float) -> tw.Matrix:
        g = s.random((n, n), seed=seed, dtype="complex128")
        return (g + g.H) * (radius / (4 * math.sqrt(n)))

    levels = np.where(np.arange(n) % 2, 1.0, -1.0).astype(complex)
    return s.diag(levels) + noise(1, 1.2), s.combine(noise(2, 0.3), gamma=1)


def error(density: Array, h: Array, overlap: Array, occupied: int) -> float:
    """The relative distance from what diagonalization gives."""
    states = scipy.linalg.eigh(h, overlap)[1][:, :occupied]
    expected = states @ states.conj().T
    return float(np.linalg.norm(density - expected) / np.linalg.norm(expected))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1500, help="the number of basis functions")
    parser.add_argument("--ranks", type=int, default=2)
    arguments = parser.parse_args()
    occupied = (arguments.size + 1) // 2
    with tempfile.TemporaryDirectory() as folder, tw.local(ranks=arguments.ranks) as s:
        files = [Path(folder, f"{name}.npy") for name in ("density", "h", "overlap")]
        for matrix, file in zip(insulator(s, arguments.size), files[1:], strict=True):
            s.save(matrix, file)
        s.save(density_matrix(s, s.load(files[1]), s.load(files[2]), occupied), files[0])
        density, h, overlap = (np.load(file) for file in files)
    distance = error(density, h, overlap, occupied)
    print(f"{distance:.1e} from diagonalization")
    if not distance < 1e-10:
        sys.exit("the density matrices differ")


if __name__ == "__main__":
    main()
