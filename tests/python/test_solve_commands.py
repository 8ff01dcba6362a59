"""The commands for QR, least squares, square systems and triangular matrices."""

import json
import subprocess

import numpy as np
import pytest
import scipy.linalg

WRONG_INPUT = 2


@pytest.fixture
def tilewise(s, tmp_path, monkeypatch):
    """Saves the keyword arguments as .npy files, and runs a command on the shared pool."""
    monkeypatch.chdir(tmp_path)

    def run(command, code=0, **arrays):
        for name, array in arrays.items():
            np.save(name, array)
        arguments = ["tilewise", *command.split(), "--server", s.address]
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
        assert done.returncode == code, done.stderr
        return done.stderr

    return run


def assert_file(name, expected):
    np.testing.assert_allclose(np.load(name), expected, atol=1e-12, equal_nan=False, strict=True)


def test_qr_and_apply_q(tilewise, random):
    a = random((9, 4), np.complex128)
    tilewise("qr a.npy -o r.npy --q q.npy --full --reflectors v.npy --tau tau.npy", a=a)
    q, r = np.load("q.npy"), np.load("r.npy")
    assert_file("a.npy", q[:, :4] @ r)
    assert_file(
        "q.npy",
        scipy.linalg.lapack.zunmqr("L", "N", np.load("v.npy"), np.load("tau.npy"), np.eye(9), 999)[
            0
        ],
    )
    tilewise("qr a.npy --r alone.npy")
    assert_file("alone.npy", r)
    tilewise("qr a.npy --q economic.npy")
    assert_file("economic.npy", q[:, :4])

    c = random(9)
    tilewise("apply-q v.npy tau.npy c.npy -o y.npy --adjoint", c=c)
    assert_file("y.npy", q.conj().T @ c)
    tilewise("apply-q v.npy tau.npy c.npy -o y.npy --side right")
    assert_file("y.npy", c @ q)


def test_lstsq(tilewise, random, tmp_path):
    a, b = np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([1.0, 2, 4])
    tilewise("lstsq a.npy b.npy -o x.npy --residual-norms n.npy --condition c.npy", a=a, b=b)
    assert_file("x.npy", [5 / 6, 3 / 2])
    assert_file("n.npy", [np.sqrt(1 / 6)])
    assert np.load("c.npy") == pytest.approx(np.linalg.cond(a / np.linalg.norm(a, axis=0)), rel=0.1)

    (tmp_path / "b.csv").write_text("y\n1\n2\n4\n")
    ridge = np.linalg.solve(a.T @ a + 4 * np.eye(2), a.T @ b)[:, None]
    tilewise("lstsq a.npy b.csv -o x.npy --damp 2 --refine")
    assert_file("x.npy", ridge)
    tilewise("qr a.npy --reflectors @v --tau @tau")
    tilewise("lstsq @v b.csv --tau @tau -o reused.npy --damp 2")
    assert_file("reused.npy", ridge)


def test_triangular_commands(tilewise, random):
    a, b = random((6, 6)) + 4 * np.eye(6), random((3, 6))
    options = "--lower --op-a t --side right"
    tilewise(f"multiply-triangular a.npy b.npy -o c.npy --alpha 2 {options}", a=a, b=b)
    assert_file("c.npy", 2 * b @ np.tril(a).T)
    tilewise(f"solve-triangular a.npy c.npy -o x.npy {options}")
    assert_file("x.npy", 2 * b)
    tilewise("solve-triangular a.npy a.npy -o x.npy --unit-diagonal")
    assert_file("x.npy", scipy.linalg.solve_triangular(a, a, unit_diagonal=True))


@pytest.mark.parametrize(("op", "side"), [("n", "left"), ("t", "right"), ("c", "left")])
def test_the_default_triangle_is_the_stored_upper_unless_that_is_zero(tilewise, random, op, side):
    full, b = random((4, 4), complex) + 4 * np.eye(4), random(4, complex)
    for a, read in (full, np.triu(full)), (np.tril(full), np.tril(full)):
        options = f"--op-a {op} --side {side} --alpha 2j"
        tilewise(f"solve-triangular a.npy b.npy -o x.npy {options}", a=a, b=b)
        inverse = np.linalg.inv({"n": read, "t": read.T, "c": read.conj().T}[op])
        assert_file("x.npy", 2j * (inverse @ b if side == "left" else b @ inverse))
    tilewise(f"multiply-triangular a.npy b.npy -o x.npy --upper --op-a {op}")
    assert_file("x.npy", (a.conj() if op == "c" else a).diagonal() * b)


def test_a_matrix_that_is_not_hermitian_needs_a_triangle(tilewise):
    a, b = np.array([[2.0, 1], [0.5, 2]]), np.ones(2)
    tilewise("solve a.npy b.npy -o x.npy --positive-definite", WRONG_INPUT, a=a, b=b)
    tilewise("solve a.npy b.npy -o x.npy --positive-definite --triangle upper")
    assert_file("x.npy", b / 3)
    tilewise("cholesky a.npy -o l.npy --triangle lower")
    assert_file("l.npy", np.linalg.cholesky([[2, 0.5], [0.5, 2]]))


def test_cholesky_and_solve(tilewise, random):
    a, b = random((6, 6), np.complex128), random(6)
    g = a.conj().T @ a + np.eye(6)
    tilewise("cholesky upper.npy -o l.npy --op-a c", upper=np.triu(g))
    assert_file("l.npy", np.linalg.cholesky(g))
    tilewise("solve lower.npy b.npy -o x.npy --positive-definite", lower=np.tril(g), b=b)
    assert_file("x.npy", np.linalg.solve(g, b))
    tilewise("solve a.npy b.npy -o x.npy --op-a t", a=a)
    assert_file("x.npy", np.linalg.solve(a.T, b))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("lstsq dependent.npy three.npy -o x.npy", "column 1 (counting from 0) depends"),
        ("lstsq square.npy two.npy -o x.npy --rcond 0.5", "above 1/rcond = 2"),
        ("lstsq square.npy two.npy -o x.npy --damp 1j", "--damp is 1j"),
        ("solve-triangular square.npy two.npy -o x.npy", "column 1 (counting from 0) has 0"),
        ("cholesky square.npy -o x.npy --triangle lower", "not positive definite: pivot 1"),
        ("solve square.npy two.npy -o x.npy --rcond 0.99", "above 1/rcond = 1"),
        ("solve dependent.npy three.npy -o x.npy", "A is 3×2; it must be square"),
        ("apply-q dependent.npy three.npy three.npy -o x.npy", "3×2 but tau is 3×1"),
        ("apply-q dependent.npy two.npy square.npy -o x.npy", "Q is 3×3, but C is 2×2"),
        ("qr broken.npy -o x.npy", "NaN or infinity at row 1, column 0"),
        ("solve square.npy two.npy -o x.npy --triangle lower", "needs --positive-definite"),
        ("solve-triangular square.npy two.npy -o x.npy --lower --upper", "not both"),
        ("svd square.npy --u x.npy --vh ./x.npy", "another output also goes to"),
        ("qr square.npy", "nothing would be stored"),
        ("qr square.npy -o x.npy --full", "without --q"),
    ],
)
def test_bad_input_is_refused(tilewise, tmp_path, command, words):
    files = {
        "dependent": [[1, 2], [2, 4], [3, 6]],
        "square": [[1, 3], [0.1, 0]],
        "broken": [[1], [np.nan]],
        "two": [1, 1],
        "three": [1, 1, 1],
    }
    assert words in tilewise(command, WRONG_INPUT, **files)
    assert not (tmp_path / "x.npy").exists()


def test_lstsq_of_any_rank(tilewise):
    command = "lstsq a.npy b.npy -o x.npy --rank r.npy --singular-values s.npy"
    tilewise(f"{command} --minimum-norm", a=np.ones((3, 2)), b=np.full(3, 2.0))
    assert_file("x.npy", np.ones(2))
    assert np.load("r.npy").item() == 1
    np.testing.assert_allclose(np.load("s.npy"), [6**0.5, 0], atol=1e-14)
    assert "need --minimum-norm" in tilewise(command, WRONG_INPUT)


def test_svd(tilewise, random):
    a = random((9, 2), np.complex128) @ random((2, 5))
    for options in ("", "--rank 2 --oversampling 1 --power-iterations 0 --seed 5"):
        tilewise(f"svd a.npy -o s.npy --u u.npy --vh vh.npy {options}", a=a)
        assert_file("a.npy", np.load("u.npy") * np.load("s.npy") @ np.load("vh.npy"))
    assert_file("s.npy", np.linalg.svdvals(a)[:2])
    tilewise("svd a.npy --s alone.npy")
    assert_file("alone.npy", np.linalg.svdvals(a))
    tilewise("svd a.npy --u u.npy --full --verify")
    assert np.load("u.npy").shape == (len(a), len(a))
    assert "leave --rank out" in tilewise("svd a.npy -o s.npy --rank 2 --full", WRONG_INPUT)
    assert "without --rank" in tilewise("svd a.npy -o s.npy --seed 1", WRONG_INPUT)
    assert "rank is 6" in tilewise("svd a.npy -o s.npy --rank 6", WRONG_INPUT)


@pytest.mark.parametrize(
    "command", ["multiply", "solve", "lstsq", "solve-triangular", "qr", "cholesky"]
)
def test_verify(s, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    np.save("a", [[3.0, 1], [1, 2]])
    inputs = ["a.npy"] * (1 if command in ("qr", "cholesky") else 2)

    def printed(*flags):
        arguments = ["tilewise", command, *inputs, "-o", "x.npy", "--server", s.address, *flags]
        return subprocess.check_output(arguments, text=True, timeout=120)

    assert "verified with residual" in printed("--verify")
    assert 0 <= json.loads(printed("--verify", "--json"))["steps"][0]["residual"] < 32
    assert json.loads(printed("--json"))["steps"][0]["residual"] is None
