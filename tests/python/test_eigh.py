"""Hermitian eigenproblems, as users of Python and of the command line meet them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import tilewise as tw

LIMIT = 30
TRIDIAGONALS = [
    "Fann06",
    "Julien_30",
    "Lipshitz_3",
    "Moler_200",
    "Parlett_560b",
    "T_0010",
    "T_0010_stexrfailure_TGK",
    "T_W21_g_1e-14",
    "T_bcsstkm07_1",
    "T_plat1919",
    "sinc41",
    "B_20_graded",
    "B_Kimura_429",
    "B_bug316_gesdd",
    "B_glued_09b",
]


@pytest.fixture(params=["two-stage", "direct"])
def method(request):
    return request.param


@pytest.fixture
def hermitian(random):
    def make(n, dtype=np.float64):
        half = random((n, n), dtype)
        return half + half.conj().T

    return make


@pytest.fixture
def definite(hermitian):
    return lambda n, dtype=np.float64: hermitian(n, dtype) + 4 * n * np.eye(n, dtype=dtype)


def assert_eigenpairs(a, found, b=None, subset=None):
    """LAPACK's test ratios, and that a subset is the right one. NaN never passes."""
    n, (w, v) = len(a), (part.numpy() for part in found)
    first, stop = subset or (0, n)
    assert (w.shape, w.dtype) == ((stop - first,), a.real.dtype)
    assert (v.shape, v.dtype) == ((n, stop - first), a.dtype)
    assert (np.diff(w) >= 0).all()
    if first == stop:
        return
    limit = LIMIT * n * np.finfo(a.dtype).eps
    a, v = (matrix.astype(np.result_type(matrix, float)) for matrix in (a, v))
    weighted = v if b is None else b @ v
    length = 1 if b is None else np.linalg.norm(v, 1)
    assert np.linalg.norm(a @ v - weighted * w, 1) <= limit * np.linalg.norm(a, 1) * length
    assert np.linalg.norm(v.conj().T @ weighted - np.eye(len(w)), 1) <= limit
    if subset:
        expected = scipy.linalg.eigvalsh(a, b)
        assert np.abs(w - expected[first:stop]).max() <= limit * np.abs(expected).max()


@pytest.mark.parametrize("n", [0, 1, 2, 37])
def test_it_agrees_with_numpy(s, hermitian, dtype, method, n, assert_close):
    a = hermitian(n, dtype)
    stored = s.upload(a, layout="grid")
    found = s.eigh(stored, method=method).wait()
    assert isinstance(found, tw.EighResult)
    assert_eigenpairs(a, found)
    assert_close(s.eigvalsh(stored, method=method), np.linalg.eigvalsh(a))
    assert n == 0 or found.eigenvectors.report.algorithm == method


def test_a_generalized_problem_takes_b_or_its_factor(s, hermitian, definite, dtype, method):
    a, b = hermitian(29, dtype), definite(29, dtype)
    factor = s.cholesky(s.upload(b, layout="grid"))
    littered = np.where(np.tri(29, dtype=bool), factor.numpy(), np.nan)
    for metric in {"b": b}, {"cholesky": factor}, {"cholesky": littered}:
        w, v = s.eigh(a, **metric, method=method)
        assert_eigenpairs(a, (w, v), b)
        assert_eigenpairs(a, (s.eigvalsh(a, **metric, method=method), v), b)


@pytest.mark.parametrize("subset", [(0, 1), (0, 30), (7, 19), (29, 30), (5, 5), (30, 30)])
def test_subsets(s, hermitian, definite, method, subset):
    a = hermitian(30, np.complex128)
    for b in None, definite(30, np.complex128):
        w, v = s.eigh(a, b, subset, method=method)
        assert_eigenpairs(a, (w, v), b, subset)
        assert_eigenpairs(a, (s.eigvalsh(a, b, np.array(subset), method=method), v), b, subset)


def test_a_subset_may_cut_a_cluster(s, random, method):
    q = np.linalg.qr(random((40, 40)))[0]
    a = q * np.repeat([-1.0, 2.0], 20) @ q.T
    assert_eigenpairs(a, s.eigh(a, subset=(13, 26), method=method), subset=(13, 26))


def test_triangles_and_views(s, hermitian, definite, method):
    a, b = hermitian(21, np.complex128), definite(21, np.complex128)
    for name, part in {"lower": np.tril, "upper": np.triu}.items():
        assert_eigenpairs(a, s.eigh(part(a), part(b), method=method), b)
        littered = [np.where(part(np.ones((21, 21))), each, np.nan) for each in (a, b)]
        assert_eigenpairs(a, s.eigh(*littered, triangle=name, method=method), b)
    stored = s.upload(a, layout="grid")
    for view in (lambda x: x.T, lambda x: x.conj(), lambda x: x[3:18, 3:18].conj().T):
        assert_eigenpairs(view(a), s.eigh(view(stored), method=method))


def test_operands_take_their_common_type(s, hermitian, definite):
    a, b = hermitian(9, np.float32), definite(9, np.complex128)
    assert_eigenpairs(a.astype(complex), s.eigh(a, b), b)
    assert s.eigvalsh([[2, 1], [1, 2]]).numpy() == pytest.approx([1, 3])


def test_entries_near_overflow_and_underflow(s, hermitian, dtype, method):
    a, info = hermitian(19, dtype), np.finfo(dtype)
    for power in info.maxexp - 6, info.minexp + 12:
        w, v = s.eigh(a * info.dtype.type(2) ** power, method=method)
        assert_eigenpairs(a, (w * 2.0**-power, v))


def test_an_eigenvalue_that_overflows_is_an_error(s, method):
    with pytest.raises(tw.InvalidArgumentError, match="overflow"):
        s.eigh(np.full((9, 9), 1e308), method=method).wait()


def read_tridiagonal(name):
    """A bidiagonal B stands for [[0, B], [Bᵀ, 0]], permuted to a tridiagonal matrix."""
    if not (folder := os.environ.get("TILEWISE_TEST_DATA")):
        pytest.skip("TILEWISE_TEST_DATA is not set")
    order, *numbers = Path(folder, f"tridiagonal/{name}.dat").read_text().upper().split()
    entries = np.array([float(number.replace("D", "E")) for number in numbers[: 3 * int(order)]])
    entries = entries.reshape(-1, 3)[:, 1:]
    diagonal, beside = entries[:, 0], entries[:-1, 1]
    if name.startswith("B_"):
        diagonal, beside = np.zeros(entries.size), entries.ravel()[:-1]
    return np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)


@pytest.mark.parametrize("name", TRIDIAGONALS)
def test_matrices_that_broke_lapack(bulk, random, name):
    t = read_tridiagonal(name)
    q = bulk.qr(random(t.shape)).q()
    rotated = q @ t @ q.T
    # On a CPU the direct method is LAPACK itself, and slow for the largest.
    slow = len(t) > 1000 and bulk.status().ranks[0].device == "cpu"
    for a in t, ((rotated + rotated.T) / 2).numpy():
        for method in ["two-stage"] if slow else ["two-stage", "direct"]:
            assert_eigenpairs(a, bulk.eigh(a, method=method, verify=True))


def with_entry(a, value):
    a = a.copy()
    a[4, 2] = a[2, 4] = value
    return a


@pytest.mark.parametrize("solver", ["eigh", "eigvalsh"])
def test_a_matrix_that_cannot_be_used_is_a_linalg_error(s, hermitian, definite, random, solver):
    a, b = hermitian(6), definite(6)
    for arguments, words in [
        ({"a": with_entry(a, np.nan)}, "A has NaN or infinity"),
        ({"a": with_entry(a, np.inf), "triangle": "lower"}, "A has NaN or infinity"),
        ({"a": a, "b": with_entry(b, np.nan)}, "B has NaN or infinity"),
        ({"a": a, "cholesky": with_entry(b, np.nan)}, "NaN or infinity"),
        ({"a": a[:4]}, "A is 4×6.*square"),
        ({"a": a, "b": b[:4, :4]}, "4×4"),
        ({"a": random((6, 6))}, "A is n.* (symmetric|Hermitian)"),
        ({"a": a, "b": b + np.tri(6)}, "B is n.* (symmetric|Hermitian)"),
        ({"a": a, "b": -b}, "B is not positive definite"),
        ({"a": a, "b": np.ones((6, 6))}, "B is not positive definite"),
        ({"a": a, "cholesky": np.tri(6, k=-1)}, "singular|positive definite"),
    ]:
        with pytest.raises(np.linalg.LinAlgError, match=words) as caught:
            getattr(s, solver)(**arguments).wait()
        assert isinstance(caught.value, tw.InvalidArgumentError)
    assert_eigenpairs(a, s.eigh(a))


def test_wrong_options_are_named_at_once(s):
    a = np.eye(6)
    for options, words in [
        ({"subset": (2, 7)}, "7"),
        ({"subset": (-1, 3)}, "-1"),
        ({"subset": (4, 3)}, "subset"),
        ({"subset": (0.5, 3)}, "two positions"),
        ({"subset": 3}, "two positions"),
        ({"subset": (0, 2**70)}, "two positions"),
        ({"b": a, "cholesky": a}, "give one of them"),
        ({"b": a[0]}, "two dimensions"),
        ({"triangle": "L"}, "'lower' or 'upper'"),
        ({"method": "qr"}, "'two-stage' or 'direct'"),
    ]:
        with pytest.raises(tw.InvalidArgumentError, match=words):
            s.eigh(a, **options)


def test_verified_results_report_a_small_residual(s, hermitian, definite, dtype, method):
    a, b = hermitian(33, dtype), definite(33, dtype)
    for options in {}, {"b": b}, {"cholesky": s.cholesky(b), "subset": (3, 11)}:
        w, v = s.eigh(np.triu(a), **options, method=method, verify=True)
        alone = s.eigvalsh(a, **options, method=method, verify=True)
        assert 0 < w.report.residual < LIMIT
        assert 0 < alone.report.residual < LIMIT
        assert_eigenpairs(a, (alone, v), b if options else None, options.get("subset"))
    assert not s.eigvalsh(a).report.HasField("residual")


def test_an_ill_conditioned_b_passes_verification(s, hermitian, random, method):
    q, grades = np.linalg.qr(random((40, 40)))[0], np.logspace(0, -10, 40)
    for b in q * grades @ q.T, np.diag(grades):
        for subset in None, (15, 25):
            w, _ = s.eigh(hermitian(40), b, subset, triangle="lower", method=method, verify=True)
            assert w.report.residual < LIMIT


def test_the_report_times_each_stage(bulk, hermitian):
    a = bulk.upload(hermitian(400))
    report = bulk.eigh(a, method="two-stage").eigenvalues.report
    names = [stage.name for stage in report.stages]
    assert len(set(names)) == len(names) >= 4
    assert all(0 < stage.seconds <= report.seconds for stage in report.stages)
    assert sum(stage.seconds for stage in report.stages) > report.seconds / 4
    assert not (a @ a).report.stages


@pytest.mark.parametrize("verify", [False, True])
def test_the_plan_bounds_the_workspace(s, hermitian, definite, method, verify):
    a, b = (s.upload(make(60, np.float32), layout="grid") for make in (hermitian, definite))
    for options in {}, {"b": b}, {"cholesky": s.cholesky(b), "subset": (0, 1)}:
        options |= {"method": method, "verify": verify}
        for solver, w in (s.eigh, s.eigh(a, **options)[0]), (s.eigvalsh, s.eigvalsh(a, **options)):
            plan = s.plan(solver, a, **options)
            assert plan.algorithm == method
            assert 0 < w.report.peak_workspace_bytes <= plan.workspace_bytes_per_rank


@pytest.fixture
def tilewise(s, tmp_path, monkeypatch, hermitian, definite):
    """Runs a command on the shared pool, beside a.npy and b.npy."""
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", hermitian(14, np.complex128))
    np.save("b.npy", definite(14, np.complex128))

    def run(command, code=0):
        arguments = ["tilewise", *command.split(), "--server", s.address]
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    return run


def test_the_command(s, tilewise):
    def check(*arguments):
        assert_eigenpairs(np.load("a.npy"), (s.load("w.npy"), s.load("v.npy")), *arguments)

    outputs = "--values w.npy --vectors v.npy"
    (step,) = json.loads(tilewise(f"eigh a.npy {outputs} --method two-stage --json"))["steps"]
    check()
    printed = tilewise(f"eigh a.npy --b b.npy --subset 2:9 {outputs} --method two-stage --verify")
    check(np.load("b.npy"), (2, 9))
    assert "verified with residual" in printed
    assert f"\n  {step['stages'][0]['name']}: " in printed
    tilewise("cholesky b.npy -o @l")
    tilewise("eigh a.npy --cholesky @l --subset 11: --vectors v.npy --triangle upper")
    tilewise("eigh a.npy --cholesky @l --subset 11: -o w.npy --triangle upper")
    check(np.load("b.npy"), (11, 14))
    assert "direct" in tilewise("plan eigh a.npy --method direct")
    for options, words in [
        ("--subset 3", "must be FIRST:STOP"),
        ("--subset 0:15", "15"),
        ("--b a.npy", "not positive definite"),
        ("--b b.npy --cholesky @l", "factor"),
    ]:
        assert words in tilewise(f"eigh a.npy -o w.npy {options}", code=2)


def test_a_job_file(s, tilewise):
    job = """
        inputs: {a: a.npy, b: b.npy}
        steps:
          - {cholesky: {a: b}, as: l}
          - {eigh: {a: a, b_factor: l, subset: {first: 1, stop: 5}, method: two_stage}, as: RESULTS}
        outputs: {energies: {to: w.npy, vector: true}, vectors: v.npy}
    """
    Path("job.yaml").write_text(job.replace("RESULTS", "{w: energies, v: vectors}"))
    tilewise("run job.yaml")
    found = s.load("w.npy"), s.load("v.npy")
    assert_eigenpairs(np.load("a.npy"), found, np.load("b.npy"), (1, 5))
    Path("job.yaml").write_text(job.replace("RESULTS", "[vectors, energies]"))
    assert "would name the result w" in tilewise("run job.yaml", code=2)
