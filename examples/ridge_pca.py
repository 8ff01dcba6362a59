"""Ridge regression and PCA on sharded float32 files whose mean is 1000 times their spread.

./dev exec python examples/ridge_pca.py [--rows 400000] [--features 64] [--ranks 2]
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tilewise as tw

SHARDS = 4
PENALTY = 10.0
COMPONENTS = 3


class Model(NamedTuple):
    """A row x predicts target_mean + (x − mean)·weights."""

    mean: tw.Matrix
    target_mean: tw.Matrix
    weights: tw.Matrix
    variances: tw.Matrix
    components: tw.Matrix


def fit(s: tw.Session, x: tw.Matrix, y: tw.Matrix) -> Model:
    """Centres first: XᵀX − m·μ·μᵀ would lose six of float32's seven digits."""
    mean, target_mean = x.mean(axis=0), y.mean(keepdims=True)
    factors = s.qr(x - mean)
    weights = s.lstsq(factors, y - target_mean, damp=PENALTY**0.5).x
    _, spreads, directions = s.svd(factors.r)
    variances = spreads * spreads / (len(x) - 1)
    return Model(mean, target_mean, weights, variances[:COMPONENTS], directions[:COMPONENTS])


def write_shards(folder: Path, rows: int, features: int) -> None:
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.standard_normal((features, features)))[0]
    spreads = 0.5 + 4 / np.arange(1, features + 1)
    truth = rng.standard_normal(features)
    for shard in range(SHARDS):
        centred = rng.standard_normal((rows // SHARDS, features)) * spreads @ rotation
        y = 1000 + centred @ truth + rng.standard_normal(len(centred))
        np.save(folder / f"x-{shard}.npy", (1000 + centred).astype(np.float32))
        np.save(folder / f"y-{shard}.npy", y.astype(np.float32))


def error(folder: Path, found: dict[str, NDArray[Any]]) -> float:
    """The largest relative distance from what NumPy finds in float64."""
    x, y = (
        np.concatenate([np.load(folder / f"{name}-{i}.npy") for i in range(SHARDS)], dtype=float)
        for name in "xy"
    )
    centred = x - x.mean(axis=0)
    gram = centred.T @ centred
    variances, directions = np.linalg.eigh(gram / (len(x) - 1))
    components = directions.T[::-1][:COMPONENTS]
    expected: dict[str, Any] = {
        "mean": x.mean(axis=0),
        "target_mean": y.mean(),
        "weights": np.linalg.solve(gram + PENALTY * np.eye(len(gram)), centred.T @ (y - y.mean())),
        "variances": variances[::-1][:COMPONENTS],
        "components": components * np.sign(np.sum(components * found["components"], 1))[:, None],
    }
    norm = np.linalg.norm
    return float(np.max([norm(found[name] - each) / norm(each) for name, each in expected.items()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--features", type=int, default=64)
    parser.add_argument("--ranks", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, tw.local(ranks=arguments.ranks) as s:
        folder = Path(temporary)
        write_shards(folder, arguments.rows, arguments.features)
        model = fit(s, s.load(folder / "x-*.npy"), s.load(folder / "y-*.npy"))
        for name, matrix in model._asdict().items():
            s.save(matrix, folder / f"{name}.npy")
        distance = error(folder, {name: np.load(folder / f"{name}.npy") for name in model._fields})
    print(f"{distance:.1e} from NumPy in float64")
    if not distance < 2e-5:
        sys.exit("the models differ")


if __name__ == "__main__":
    main()
