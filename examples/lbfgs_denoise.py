"""Denoises a picture with a resident L-BFGS history, and compares with SciPy's L-BFGS-B.

./dev exec python examples/lbfgs_denoise.py [--side 1500] [--ranks 2]
"""

import argparse
import functools
import sys
import time
from collections.abc import Callable

import numpy as np
import scipy.optimize
from numpy.typing import NDArray

import tilewise as tw

Vector = NDArray[np.float64]
Objective = Callable[[Vector], tuple[float, Vector]]

HISTORY = 8
WEIGHT = 0.1
SMOOTHING = 0.05
GRADIENT_TOLERANCE = 1e-4
MAX_ITERATIONS = 500


def noisy_disc(side: int) -> Vector:
    axis = np.linspace(-1, 1, side)
    disc = np.hypot(axis[:, None], axis) < 0.6
    return np.asarray(disc + 0.2 * np.random.default_rng(0).standard_normal((side, side)))


def total_variation(noisy: Vector, unknowns: Vector) -> tuple[float, Vector]:
    """½‖x − noisy‖² + λ·Σ √(d² + δ²) over the differences d of neighbours, and its gradient."""
    picture = unknowns.reshape(noisy.shape)
    gradient = picture - noisy
    value = np.vdot(gradient, gradient) / 2
    for x, g in ((picture, gradient), (picture.T, gradient.T)):
        difference = x[1:] - x[:-1]
        length = np.sqrt(difference**2 + SMOOTHING**2)
        value += WEIGHT * length.sum()
        pull = WEIGHT * difference / length
        g[1:] += pull
        g[:-1] -= pull
    return float(value), gradient.ravel()


def minimize(session: tw.Session, objective: Objective, x: Vector) -> tuple[float, int]:
    """The minimum and the iterations that it took. The pairs never leave the pool."""
    history = session.lbfgs(x.size, history=HISTORY)
    value, gradient = objective(x)
    for iteration in range(MAX_ITERATIONS):
        if np.abs(gradient).max() <= GRADIENT_TOLERANCE:
            return value, iteration
        step = -history.solve(gradient).numpy()
        while True:  # Halves the step until it meets Armijo's condition.
            new_value, new_gradient = objective(x + step)
            if new_value <= value + 1e-4 * (gradient @ step):
                break
            step /= 2
        history.push(step, new_gradient - gradient)
        x, value, gradient = x + step, new_value, new_gradient
    raise RuntimeError(f"no minimum after {MAX_ITERATIONS} iterations")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1500, help="of the picture, in pixels")
    parser.add_argument("--ranks", type=int, default=2)
    arguments = parser.parse_args()
    noisy = noisy_disc(arguments.side)
    objective = functools.partial(total_variation, noisy)
    print(f"{noisy.size:,} unknowns")

    with tw.local(ranks=arguments.ranks) as session:
        start = time.perf_counter()
        ours, iterations = minimize(session, objective, noisy.ravel())
        print(f"Tilewise {ours:.6f}: {iterations} iterations, {time.perf_counter() - start:.1f} s")

    start = time.perf_counter()
    options = {"maxcor": HISTORY, "gtol": GRADIENT_TOLERANCE, "ftol": 0}
    peer = scipy.optimize.minimize(
        objective, noisy.ravel(), jac=True, method="L-BFGS-B", options=options
    )
    print(f"SciPy    {peer.fun:.6f}: {peer.nit} iterations, {time.perf_counter() - start:.1f} s")
    if not abs(ours - peer.fun) <= 1e-7 * peer.fun:
        sys.exit("the minima differ")
    print("the minima agree")


if __name__ == "__main__":
    main()
