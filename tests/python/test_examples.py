"""The whole algorithms of examples/ agree with NumPy, and move nothing but single numbers."""

import contextlib
import importlib
import sys
from pathlib import Path

import numpy as np
import pytest

import tilewise as tw


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module


@pytest.fixture
def moves_no_matrix(bulk, monkeypatch):
    """Checks that the service's counters see only the scalars that a block waited for."""

    @contextlib.contextmanager
    def watch():
        fetched = []
        download = tw.Matrix.numpy
        before = bulk.status()
        with monkeypatch.context() as patch:
            patch.setattr(tw.Matrix, "numpy", lambda m: fetched.append(m.nbytes) or download(m))
            yield
        after = bulk.status()
        assert max(fetched, default=0) <= 24  # an L-BFGS push answers with three numbers
        assert after.bytes_downloaded - before.bytes_downloaded == sum(fetched)
        assert after.bytes_uploaded == before.bytes_uploaded

    return watch


def test_purification(bulk, example, moves_no_matrix):
    module = example("purification")
    h, overlap = module.insulator(bulk, 300)
    with moves_no_matrix():
        density = module.density_matrix(bulk, h, overlap, 150).wait()
    assert module.error(density.numpy(), h.numpy(), overlap.numpy(), 150) < 1e-11


def test_self_consistent_field(bulk, example, moves_no_matrix):
    module = example("self_consistent_field")
    model = module.ionic_chain(bulk, 80)
    with moves_no_matrix():
        charges = module.on_the_pool(bulk, model).wait()
    assert module.error(model, charges) < 1e-8
    assert abs(float(charges.sum())) < 1e-9 < 0.5 < float(charges[0])


def test_ridge_regression_and_pca(bulk, example, moves_no_matrix, tmp_path):
    module = example("ridge_pca")
    module.write_shards(tmp_path, 20_000, 16)
    x, y = bulk.load(tmp_path / "x-*.npy"), bulk.load(tmp_path / "y-*.npy")
    with moves_no_matrix():
        model = {name: part.wait() for name, part in module.fit(bulk, x, y)._asdict().items()}
    assert {part.dtype for part in model.values()} == {np.dtype("float32")}
    assert module.error(tmp_path, {name: part.numpy() for name, part in model.items()}) < 2e-5


def test_logistic_regression(bulk, example, moves_no_matrix):
    module = example("logistic_regression")
    x, y = module.samples(5000, 40)
    resident = bulk.upload(x), bulk.upload(y)
    with moves_no_matrix():
        w = module.fit(bulk, *resident).wait()
    assert module.error(w.numpy(), x, y) < 1e-5


@pytest.mark.parametrize(
    "command",
    [
        "purification --size=41",
        "self_consistent_field --size=21",
        "ridge_pca --rows=2000 --features=8",
        "logistic_regression --rows=500 --features=5",
        "run_textbook portfolio",
    ],
)
def test_as_a_program(example, command, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", command.split())
    example(sys.argv[0]).main()
    assert float(capsys.readouterr().out.split()[0]) < 2e-5
