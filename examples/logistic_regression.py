"""Logistic regression by L-BFGS, with the data, the weights and the history all on the pool.

./dev exec python examples/logistic_regression.py [--rows 200000] [--features 200] [--ranks 2]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.special
from numpy.typing import NDArray

import tilewise as tw

Array = NDArray[np.float64]

PENALTY = 1e-2
GRADIENT_TOLERANCE = 1e-7
MAX_ITERATIONS = 200


def fit(s: tw.Session, x: tw.Matrix, y: tw.Matrix) -> tw.Matrix:
    """The w that minimizes mean(log(1 + exp(−y·(x @ w)))) + λ·‖w‖²/2, for labels y = ±1."""

    def objective(w: tw.Matrix) -> tuple[float, tw.Matrix]:
        margins = y * (x @ w)
        value = PENALTY / 2 * s.vdot(w, w) - margins.logistic().log().mean()
        gradient = s.multiply(x.T, y * (-margins).logistic(), -1 / len(x), PENALTY, w)
        return float(value), gradient

    history = s.lbfgs(x.shape[1], history=8)
    w = s.zeros(x.shape[1])
    value, gradient = objective(w)
    for _ in range(MAX_ITERATIONS):
        if float(gradient.norm()) <= GRADIENT_TOLERANCE:
            return w
        step = -history.solve(gradient)
        while True:  # Halves the step until it meets Armijo's condition.
            moved = w + step
            new_value, new_gradient = objective(moved)
            if new_value <= value + 1e-4 * float(s.vdot(gradient, step)):
                break
            step = step / 2
        history.push(step, new_gradient - gradient)
        w, value, gradient = moved, new_value, new_gradient
    raise RuntimeError(f"no minimum after {MAX_ITERATIONS} iterations")


def samples(rows: int, features: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, features))
    chance = scipy.special.expit(x @ rng.standard_normal(features) * 2 / features**0.5)
    return x, np.where(rng.random(rows) < chance, 1.0, -1.0)


def error(found: Array, x: Array, y: Array) -> float:
    """The relative distance from what Newton's method finds in NumPy."""
    w = np.zeros(x.shape[1])
    for _ in range(10):
        wrong = scipy.special.expit(-y * (x @ w))
        hessian = x.T * (wrong * (1 - wrong)) @ x / len(x) + PENALTY * np.eye(len(w))
        w -= np.linalg.solve(hessian, PENALTY * w - x.T @ (y * wrong) / len(x))
    return float(np.linalg.norm(found - w) / np.linalg.norm(w))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--features", type=int, default=200)
    parser.add_argument("--ranks", type=int, default=2)
    arguments = parser.parse_args()
    x, y = samples(arguments.rows, arguments.features)
    with tempfile.TemporaryDirectory() as temporary, tw.local(ranks=arguments.ranks) as s:
        folder = Path(temporary)
        np.save(folder / "x.npy", x)
        np.save(folder / "y.npy", y)
        s.save(fit(s, s.load(folder / "x.npy"), s.load(folder / "y.npy")), folder / "w.npy")
        distance = error(np.load(folder / "w.npy"), x, y)
    print(f"{distance:.1e} from Newton's method")
    if not distance < 1e-5:
        sys.exit("the weights differ")


if __name__ == "__main__":
    main()
