"""Least squares and triangular solves, through the SDK."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import tilewise as tw

DATA = Path(os.environ.get("TILEWISE_TEST_DATA", "/nonexistent"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="TILEWISE_TEST_DATA is not set")

# Correct digits of LAPACK's Householder QR, and of the exact solve of the float64 data.
NIST_DIGITS = {
    "NoInt1": (14.8, 14.7),
    "Filip": (7.9, 7.7),
    "Longley": (10.9, 14.6),
    "Wampler1": (9.8, 15),
    "Wampler2": (13.2, 13.2),
    "Wampler4": (7.6, 15),
}


def read_nist(name):
    """The design matrix, the responses and the certified coefficients."""
    text = (DATA / "nist" / f"{name}.dat").read_text()
    certified = re.findall(r"^\s+B(\d+)\s+(\S+)\s+\S+\s*$", text, re.MULTILINE)
    y, *x = np.loadtxt(text.splitlines()[60:]).T
    powers = [int(power) for power, _ in certified]
    columns = [x[0] ** power for power in powers] if len(x) == 1 else [np.ones_like(y), *x]
    return np.column_stack(columns), y, np.array([float(value) for _, value in certified])


def digits(x, certified):
    return -np.log10(np.maximum(abs(x / certified - 1).max(), 1e-15))


@needs_data
@pytest.mark.parametrize("name", NIST_DIGITS)
@pytest.mark.parametrize("refine", [False, True])
def test_nist_regressions(each_grid, name, refine):
    a, y, certified = read_nist(name)
    for layout in ("tall", "grid", "replicated"):
        operands = [each_grid.upload(each, layout=layout) for each in (a, y)]
        x = each_grid.lstsq(*operands, refine=refine).x.numpy()
        assert digits(x, certified) >= NIST_DIGITS[name][refine] - 1, layout


@needs_data
@pytest.mark.parametrize(
    ("name", "residual", "norm"),
    [("illc1033", 0.7521578687, 10302.3152), ("well1850", 1.278139346, 16184.10251)],
)
def test_harwell_boeing_problems(bulk, name, residual, norm):
    a, b = (bulk.load(DATA / "mtx" / f"{name}{part}.mtx") for part in ("", "_rhs1"))
    dense = a.numpy()
    condition = np.linalg.cond(dense / np.linalg.norm(dense, axis=0))
    for found in (bulk.lstsq(a, b), bulk.lstsq(a, b, refine=True), bulk.lstsq(bulk.qr(a), b)):
        assert float(found.residual_norms) == pytest.approx(residual, rel=1e-9)
        assert np.linalg.norm(found.x.numpy()) == pytest.approx(norm, rel=1e-8)
        assert condition / 4 < float(found.condition) < condition * 1.001


@needs_data
def test_pattern_and_deficient_files(s, assert_close):
    a = s.load(DATA / "mtx" / "ash219.mtx", layout="grid")
    x = np.arange(85.0)
    assert_close(s.lstsq(a, a @ x).x, x)
    with pytest.raises(tw.InvalidArgumentError, match=r"row 1 \(counting from 0\) depends"):
        s.lstsq(s.load(DATA / "mtx" / "row_3by4.mtx"), np.ones(3)).wait()


@pytest.mark.parametrize(
    ("a", "b", "x", "residual"),
    [
        ([[1, 0], [1, 1], [1, 2]], [1, 2, 4], [5 / 6, 3 / 2], np.sqrt(1 / 6)),
        ([[1j], [1]], [1, 0], [-0.5j], np.sqrt(0.5)),
        ([[1, 1]], [2], [1.0, 1.0], 0.0),
    ],
)
@pytest.mark.parametrize("layout", ["grid", "tall"])
def test_small_cases(s, assert_close, a, b, x, residual, layout):
    found = s.lstsq(s.upload(a, layout=layout), b).wait()
    assert_close(found.x, x)
    assert_close(found.residual_norms, [residual])
    assert found.condition.shape == ()


@pytest.mark.parametrize("shape", [(30, 11), (11, 30)])
@pytest.mark.parametrize("damp", [0, 0.7])
def test_agrees_with_the_pseudoinverse(s, random, dtype, assert_close, shape, damp):
    a, b = random(shape, dtype), random((shape[0], 5), dtype)
    if damp:
        a[:, 3] = a[:, 1]
        a[7] = a[2]
    u, sigma, vh = np.linalg.svd(a, full_matrices=False)
    x = vh.conj().T * (sigma / (sigma**2 + damp**2)) @ u.conj().T @ b
    resident = s.upload(a, layout="grid")
    ways = [s.lstsq(resident, b, damp), s.lstsq(a, b, damp, refine=True)]
    if shape[0] > shape[1]:
        f = s.qr(resident)
        ways += [s.lstsq(f, b, damp), s.lstsq(resident, b, damp, refine=True, factorization=f)]
    for found in ways:
        assert_close(found.x, x, ulps=1000)
        np.testing.assert_allclose(
            found.residual_norms.numpy(),
            np.linalg.norm(b - a @ x, axis=0),
            atol=1000 * np.finfo(dtype).eps,
        )


def test_lapacks_factorization_is_reused(s, random, assert_close):
    a, b = random((17, 6)), random(17, np.complex128)
    found = s.lstsq(s.householder(*scipy.linalg.qr(a, mode="raw")[0]), b)
    assert_close(found.x, np.linalg.lstsq(a, b)[0])
    assert found.x.report.algorithm == "reused-qr"


def test_a_factorization_of_another_matrix_is_refused(bulk, random, dtype):
    a, b = random((3000, 5), dtype), random(3000, dtype)
    a[:, 0] = 0.1
    changed, swapped = a.copy(), a.copy()
    changed[:, 3] *= 1.1
    swapped[[7, 2000]] = a[[2000, 7]]
    for f in (bulk.qr(a), bulk.householder(*scipy.linalg.qr(a, mode="raw")[0])):
        bulk.lstsq(a, b, factorization=f).wait()
        for other in (random(a.shape, dtype), changed, swapped):
            with pytest.raises(tw.InvalidArgumentError, match="not that of A"):
                bulk.lstsq(other, b, factorization=f).wait()


@pytest.mark.parametrize(("digits_lost", "quick"), [(0, True), (3.5, True), (7, False)])
def test_tall_solves_are_as_accurate_as_lapacks(bulk, random, digits_lost, quick):
    u, v = np.linalg.qr(random((6000, 70)))[0], np.linalg.qr(random((70, 70)))[0]
    a, x = u * np.logspace(0, -digits_lost, 70) @ v, random(70)
    found = bulk.lstsq(a, a @ x)
    assert (found.x.report.algorithm == "seminormal") == quick
    lapack = np.linalg.lstsq(a, a @ x)[0]
    for measure in (np.eye(70), a):
        ours, theirs = (np.linalg.norm(measure @ (each - x)) for each in (found.x.numpy(), lapack))
        assert ours < 10 * theirs


def test_twenty_million_rows_of_float32(bulk):
    generator = np.random.default_rng(1)
    table = np.ones((20_000_000, 4), np.float32, order="F")
    table[:, 1] = generator.random(len(table), np.float32)
    table[:, 2] = 0.3 + 0.7 * table[:, 1]
    table[:, 3] = 2 - 3 * table[:, 1]
    table[::2, 3] += 0.5
    table[1::2, 3] -= 0.5
    resident = bulk.upload(table)
    for a in (resident[:, :2], bulk.qr(resident[:, :2])):
        found = bulk.lstsq(a, resident[:, 3])
        np.testing.assert_allclose(found.x.numpy(), [2, -3], atol=2e-3)
        assert float(found.residual_norms) == pytest.approx(0.5 * np.sqrt(len(table)), rel=1e-4)
    with pytest.raises(tw.InvalidArgumentError, match=r"column 2 \(counting from 0\) depends"):
        bulk.lstsq(resident[:, :3], resident[:, 3]).wait()


def test_rank_deficiency_names_the_column(s):
    a, b = s.upload([[1, 2], [2, 4], [3, 6]], layout="tall"), np.ones(3)
    f = s.qr(a)
    for solution in (s.lstsq(a, b).x, s.lstsq(f, b).x):
        with pytest.raises(tw.InvalidArgumentError, match=r"column 1 \(counting from 0\) depends"):
            solution.numpy()
    with pytest.raises(tw.InvalidArgumentError, match=r"singular.* column 1 "):
        s.solve_triangular(f.r, np.ones(2)).wait()
    with pytest.raises(tw.InvalidArgumentError, match=r"column 0 \(counting from 0\) is zero"):
        s.lstsq(np.zeros((3, 2)), b).wait()


def test_the_diagonal_does_not_reveal_rank(s):
    a = s.upload(np.eye(100) - np.triu(np.ones((100, 100)), 1), layout="grid")
    with pytest.raises(tw.InvalidArgumentError, match=r"numerically singular: column 4\d "):
        s.lstsq(a, np.ones(100)).wait()
    with pytest.raises(tw.InvalidArgumentError, match=r"numerically singular from column [45]\d "):
        s.solve_triangular(a, np.ones(100)).wait()
    assert float(s.solve_triangular(a, np.ones(100), rcond=0)[0]) == pytest.approx(2.0**99)


@pytest.mark.parametrize("shape", [(9, 7), (7, 9)])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_input_that_is_not_finite_is_an_error(s, random, shape, value):
    a, b = random(shape), random((shape[0], 3))
    for operand in (b, a):
        operand[5, 2] = value
        with pytest.raises(tw.InvalidArgumentError, match="NaN or infinity at row 5, column 2"):
            s.lstsq(s.upload(a, layout="grid"), b).wait()
        operand[5, 2] = 1


def test_wrong_arguments_are_refused(s, random):
    a, b = random((5, 2)), random(5)
    with pytest.raises(tw.InvalidArgumentError, match="A is 5×2 but B is 4×1"):
        s.lstsq(a, b[:4])
    with pytest.raises(tw.InvalidArgumentError, match="damp is nan"):
        s.lstsq(a, b, damp=np.nan)
    with pytest.raises(tw.InvalidArgumentError, match="factorization=f"):
        s.lstsq(s.qr(a), b, refine=True)
    with pytest.raises(tw.InvalidArgumentError, match="5×1 matrix but A is 5×2"):
        s.lstsq(a, b, factorization=s.qr(a[:, :1]))
    with pytest.raises(tw.InvalidArgumentError, match="a value for each column"):
        s.lstsq(s.householder(a, [0.0]), b)
    with pytest.raises(tw.ElementTypeError, match="float32, too coarse"):
        s.lstsq(s.qr(a.astype(np.float32)), b)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("lower", [False, True])
def test_triangular_products_and_solves(s, random, assert_close, side, lower):
    full = random((13, 13), np.complex128) / 4 + 2 * np.eye(13)
    a = s.upload(full.conj().T, layout="grid").H
    for unit, b in [(False, random(13)), (True, random((13, 13)))]:
        triangle = np.tril(full) if lower else np.triu(full)
        if unit:
            np.fill_diagonal(triangle, 1)
        options = {"side": side, "lower": lower, "unit_diagonal": unit}
        product = s.multiply_triangular(a, b, alpha=2j, layout="grid", **options)
        assert_close(product, 2j * (triangle @ b if side == "left" else b @ triangle))
        assert_close(s.solve_triangular(a, product, alpha=-0.5j, **options), b + 0j)


@pytest.mark.parametrize("rows", [5, 40, 3000])
def test_one_hot_columns_have_a_minimum_norm_solution(bulk, random, dtype, rows):
    index = np.arange(rows)
    a = np.column_stack([np.ones(rows), np.eye(3)[index % 3], np.eye(4)[index % 4]]).astype(dtype)
    b = random((rows,), dtype)
    x, _, rank, values = np.linalg.lstsq(a, b, rcond=1e-5)
    fit = bulk.lstsq(a, b, minimum_norm=True, singular_values=True, verify=True)
    assert (fit.rank.dtype, fit.rank.shape, int(fit.rank)) == (np.int64, (), rank)
    tolerance = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(fit.x.numpy(), x, atol=tolerance)
    np.testing.assert_allclose(fit.singular_values.numpy(), values, atol=tolerance * values[0])
    with pytest.raises(np.linalg.LinAlgError, match="ask for the minimum-norm solution"):
        bulk.lstsq(np.vstack([a, a]), np.tile(b, 2)).wait()


@pytest.mark.parametrize("shape", [(4, 3), (3, 4), (0, 3), (3, 0)])
def test_a_zero_matrix_has_rank_0(s, shape):
    fit = s.lstsq(np.zeros(shape), np.ones(shape[0]), minimum_norm=True)
    assert (int(fit.rank), fit.singular_values) == (0, None)
    np.testing.assert_array_equal(fit.x.numpy(), np.zeros(shape[1]))
    np.testing.assert_allclose(fit.residual_norms.numpy(), [shape[0] ** 0.5])


def test_the_seminormal_equations_are_as_accurate_as_lapack(bulk, random):
    """The residual is orthogonal to the columns, and all numbers are whole, so x is exact."""
    half = np.round(4000 * random((20_000, 1))) + np.round(8 * random((20_000, 12)))
    a, x = np.vstack([half, half]), np.arange(1.0, 13)
    residual = np.round(1e4 * random((20_000,)))
    b = a @ x + np.concatenate([residual, -residual])
    fit = bulk.lstsq(bulk.upload(a, layout="tall"), b)
    assert fit.report.algorithm == "seminormal"
    assert float(fit.condition) > 1000
    assert np.linalg.norm(fit.x.numpy() - x) <= np.linalg.norm(np.linalg.lstsq(a, b)[0] - x)
