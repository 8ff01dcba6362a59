"""`precision` and `reproducible`."""

import hashlib
import json
import os
import subprocess
from fractions import Fraction

import numpy as np
import pytest

import tilewise as tw

GPU = os.environ.get("TILEWISE_TEST_DEVICE") == "cuda"
on_gpu = pytest.mark.skipif(not GPU, reason="set TILEWISE_TEST_DEVICE=cuda")


def relative_error(actual, expected):
    return np.linalg.norm(np.asarray(actual) - expected) / np.linalg.norm(expected)


def test_a_reproducible_product_is_the_exact_one_rounded(each_grid, random):
    a, b = (random(shape) * np.exp2(np.round(8 * random(shape))) for shape in [(9, 23), (23, 7)])
    exact = np.vectorize(Fraction)(a) @ np.vectorize(Fraction)(b)
    left = each_grid.upload(a, layout="grid")
    product = each_grid.multiply(left, b, reproducible=True, layout="grid")
    assert product.numpy().tobytes() == exact.astype(float).tobytes()
    assert product.report.precision == "reproducible"
    assert not np.array_equal(a @ b, product.numpy())


DIGESTS = {
    "float32": "c92eb1dd62d3eacb",
    "float64": "6727169934f13a26",
    "complex64": "1f08001eea28f0f0",
    "complex128": "d6aaeb96c7ecaa6d",
}


def test_every_pool_and_device_gives_the_same_bytes(each_grid, dtype, assert_close):
    shapes = [(150, 45), (150, 38), (45, 38)]
    a, b, c = (
        each_grid.random(shape, seed=seed, dtype=dtype, layout="grid")
        for seed, shape in enumerate(shapes)
    )
    alpha, beta = (0.3 + 0.7j, -1.1 - 0.2j) if dtype.kind == "c" else (0.3, -1.1)
    result = each_grid.multiply(a.H, b, alpha, beta, c, reproducible=True, layout="grid")
    assert_close(result, alpha * (a.H.numpy() @ b.numpy()) + beta * c.numpy())
    assert hashlib.sha256(result.numpy().tobytes()).hexdigest()[:16] == DIGESTS[dtype.name]


def test_a_reproducible_product_refuses_what_it_cannot_sum(s):
    with pytest.raises(tw.InvalidArgumentError, match="B has NaN or infinity"):
        s.multiply(np.ones((2, 2)), np.full((2, 2), np.inf), reproducible=True).wait()
    wide = np.array([[1e100, 1e-100]])
    with pytest.raises(tw.InvalidArgumentError, match="range of exponents is too wide"):
        s.multiply(wide, np.ones((2, 1)), reproducible=True).wait()
    assert s.multiply(wide, np.ones((2, 1)), reproducible=True, precision=60).numpy() == 1e100


def test_the_sessions_precision_holds_until_a_call_states_its_own(s, random):
    a, b = random((30, 40)), random((40, 20))
    left = s.upload(a, layout="grid")
    s.precision = 16
    coarse = left @ b
    assert coarse.report.precision == "emulated"
    assert "moduli" in coarse.report.precision_note
    assert 2**-22 < relative_error(coarse, a @ b) < 2**-13
    assert 2**-22 < relative_error(left.T @ left, a.T @ a) < 2**-13
    own = s.multiply(left, b, precision="native")
    assert (own.report.precision, own.report.precision_note) == ("native", "")
    assert relative_error(own, a @ b) < 1e-15


def test_the_default_runs_small_products_natively_without_a_note(s, random):
    assert s.precision == "auto"
    a = s.upload(random((30, 30)))
    s.precision = 16
    report = s.multiply(a, a, precision="auto").report
    assert (report.precision, report.precision_note) == ("native", "")


@pytest.mark.parametrize("precision", ["emulated", "tf32"])
def test_the_report_says_why_a_product_ran_natively(s, random, precision):
    a = random((30, 30))
    product = s.multiply(a, a, precision=precision)
    assert product.report.precision == "native"
    assert ("native is faster" if precision == "emulated" or not GPU else "float32") in (
        product.report.precision_note
    )
    assert relative_error(product, a @ a) < 1e-15


def test_factorizations_use_it_for_their_updates(s, random):
    host = random((48, 48))
    a = s.upload(host, layout="grid")
    factors = s.qr(a, precision=24, verify=True)
    assert factors.report.precision == "emulated"
    assert 1e-10 < relative_error(factors.q() @ factors.r, host) < 1e-5
    exact = s.qr(a)
    applied = exact.apply(a, adjoint=True, layout="grid", precision=24)
    assert applied.report.precision == "emulated"
    assert 1e-10 < relative_error(applied, exact.r.numpy()) < 1e-5
    definite = host @ host.T + 48 * np.eye(48)
    lower = s.cholesky(s.upload(definite, layout="grid"), layout="grid", precision=24, verify=True)
    assert lower.report.precision == "emulated"
    assert 1e-11 < relative_error(lower, np.linalg.cholesky(definite)) < 1e-5
    solution = s.solve(a, host, precision=24)
    assert solution.report.precision_note == "a solver keeps its type's accuracy"
    assert relative_error(solution, np.eye(48)) < 1e-12


@pytest.mark.parametrize("precision", ["fast", 0, 129, True, 2.5])
def test_an_unknown_precision_is_refused(s, precision):
    with pytest.raises(tw.InvalidArgumentError, match="native, emulated, tf32"):
        s.multiply(np.eye(2), np.eye(2), precision=precision)
    with pytest.raises(tw.InvalidArgumentError, match="native, emulated, tf32"):
        s.precision = precision


@pytest.fixture
def command(s, tmp_path):
    """Runs the command line beside a.npy and b.npy, whose exact product is 1."""
    np.save(tmp_path / "a.npy", np.array([[2.0**70, 1, -(2.0**70)]]))
    np.save(tmp_path / "b.npy", np.ones((3, 1)))

    def run(*words):
        line = ["tilewise", *words, f"--server={s.address}", "--json"]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("option", "ran", "value"),
    [
        ("--reproducible", "reproducible", 1),
        ("--precision=80", "emulated", 1),
        ("--precision=20", "emulated", 0),
    ],
)
def test_the_command_line(command, tmp_path, option, ran, value):
    (step,) = json.loads(command("multiply", "a.npy", "b.npy", "-o", "c.npy", option).stdout)[
        "steps"
    ]
    assert (step["precision"], np.load(tmp_path / "c.npy").item()) == (ran, value)


def test_a_job_files_steps_take_its_precision_or_their_own(command, tmp_path):
    job = {
        "precision": 20,
        "inputs": {"a": "a.npy", "b": "b.npy"},
        "steps": [
            {"multiply": {"a": "a", "b": "b"}, "as": "c"},
            {"multiply": {"a": "a", "b": "b"}, "precision": "Native"},
            {"multiply": {"a": "a", "b": "b"}, "precision": "auto"},
        ],
        "outputs": {"c": "c.npy"},
    }
    (tmp_path / "job.json").write_text(json.dumps(job))
    steps = json.loads(command("run", "job.json").stdout)["steps"]
    assert [step["precision"] for step in steps] == ["emulated", "native", "native"]
    (tmp_path / "job.json").write_text(json.dumps(job | {"precision": "fast"}))
    refused = command("run", "job.json")
    assert refused.returncode == 2
    assert "precision: the precision is 'fast'" in refused.stderr


@pytest.fixture(scope="module")
def gpu(start_pool):
    with start_pool(ranks=1, memory_limit=16 << 30) as pool:
        yield pool


def distance(ours, reference):
    return float((ours - reference).norm()) / float(reference.norm())


@on_gpu
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_large_product_is_emulated_at_full_accuracy(gpu, dtype):
    a, b = (gpu.random((8200, 8100), seed=seed, dtype=dtype) for seed in (1, 2))
    for left, right in [(a, b.H), (a.H, b), (a.H, a), (a, a.T)]:
        product = gpu.multiply(left, right, verify=True)
        native = gpu.multiply(left, right, precision="native")
        assert (product.report.precision, native.report.precision) == ("emulated", "native")
        assert 0 < distance(product, native) < 1e-14


@on_gpu
@pytest.mark.parametrize(("dtype", "n"), [("float64", 14000), ("complex128", 9000)])
def test_a_large_cholesky_factor_is_emulated(gpu, dtype, n):
    x = gpu.random((n, n), seed=1, dtype=dtype)
    a = (x + x.H + gpu.eye(n, dtype=dtype) * n).wait()
    del x
    factor = gpu.cholesky(a, verify=True)
    assert factor.report.precision == "emulated"
    assert distance(factor, gpu.cholesky(a, precision="native")) < 1e-14


@on_gpu
def test_the_default_gives_way_to_what_it_cannot_bound(gpu):
    a = gpu.random((8192, 8192), seed=1)
    for left, why in [(gpu.eye(8192), "exponents"), (a / 0, "infinity")]:
        product = left @ a
        assert product.report.precision == "native"
        assert why in product.report.precision_note


@on_gpu
def test_tf32_runs_only_when_asked(gpu):
    a = gpu.random((2048, 2048), seed=1, dtype="float32")
    exact = a.astype("float64") @ a.astype("float64")
    coarse = gpu.multiply(a, a, precision="tf32", verify=True)
    assert coarse.report.precision == "tf32"
    assert 1e-5 < distance(coarse.astype("float64"), exact) < 2e-3
    assert distance((a @ a).astype("float64"), exact) < 1e-5
