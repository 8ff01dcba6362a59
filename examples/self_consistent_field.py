"""Solves a tight-binding model with self-consistent charges: H(q)·C = S·C·diag(E) until q settles.

./dev exec python examples/self_consistent_field.py [--size 1000] [--ranks 2]
"""

import argparse
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

import tilewise as tw

MAX_ITERATIONS = 200
MIXING = 0.7
# Of the length of the change in the charges.
TOLERANCE = 1e-9


class Model(NamedTuple):
    """One orbital and one electron for each site. The matrices are handles, or NumPy's arrays."""

    core: Any  # H of neutral sites
    overlap: Any
    repulsion: Any  # the potential at each site from a unit charge at each other


def settle(model: Model, occupied_states: Callable[[Any], Any]) -> Any:
    """Each site's excess of electrons, by Mulliken's rule. Two electrons share a state."""
    charges = 0 * model.core[0]
    for _ in range(MAX_ITERATIONS):
        potential = model.repulsion @ charges
        shift = (potential[:, None] + potential[None, :]) / 2
        states = occupied_states(model.core + model.overlap * shift)
        change = 2 * (states * (model.overlap @ states)).sum(axis=1) - 1 - charges
        charges = charges + MIXING * change
        if float(change @ change) < TOLERANCE**2:
            return charges
    raise RuntimeError(f"the charges have not settled after {MAX_ITERATIONS} iterations")


def on_the_pool(s: tw.Session, model: Model) -> tw.Matrix:
    """S is factored once, and only one number comes back from each iteration."""
    factor, lower_half = s.cholesky(model.overlap), (0, len(model.core) // 2)
    charges: tw.Matrix = settle(
        model, lambda h: s.eigh(h, cholesky=factor, subset=lower_half).eigenvectors
    )
    return charges


def with_scipy(model: Model) -> Any:
    lower_half = (0, len(model.core) // 2 - 1)
    return settle(
        model, lambda h: scipy.linalg.eigh(h, model.overlap, subset_by_index=lower_half)[1]
    )


def ionic_chain(s: tw.Session, pairs: int) -> Model:
    """Two kinds of site in turn, with disorder between all sites."""
    n = 2 * pairs

    def noise(seed: int, radius: float) -> tw.Matrix:
        g = s.random((n, n), seed=seed)
        return (g + g.T) * (radius / math.sqrt(8 * n))

    sites = s.upload(np.arange(n, dtype=float))
    distances = sites[:, None] - sites[None, :]
    return Model(
        core=s.diag(np.tile([-1.0, 1.0], pairs)) + noise(1, 0.7),
        overlap=s.eye(n) + noise(2, 0.3),
        repulsion=0.5 / (1 + distances * distances),
    )


def error(model: Model, charges: tw.Matrix) -> float:
    """The largest distance from the charges that SciPy finds."""
    expected = with_scipy(Model(*(matrix.numpy() for matrix in model)))
    return float(np.abs(charges.numpy() - expected).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000, help="the number of sites")
    parser.add_argument("--ranks", type=int, default=2)
    arguments = parser.parse_args()
    with tw.local(ranks=arguments.ranks) as s:
        model = ionic_chain(s, (arguments.size + 1) // 2)
        distance = error(model, on_the_pool(s, model))
    print(f"{distance:.1e} from SciPy's charges")
    if not distance < 10 * TOLERANCE:
        sys.exit("the charges differ")


if __name__ == "__main__":
    main()
