"""Cyclic BLAS and L-BFGS through the SDK."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import LbfgsInvHessProduct

import tilewise as tw

NAN = np.nan


def test_worked_example(s):
    a = [[4, NAN, NAN], [NAN, NAN, NAN], [1, NAN, 2]]
    x, y = [8, NAN, 6], [NAN, 7, NAN]
    window = {"oldest": 2, "next": 4}
    assert s.cyclic.trsv(a, x, y, **window).numpy().tolist() == [2, 7, 2]
    assert s.cyclic.trsv(a, x, y, **window, adjoint=True).numpy().tolist() == [1.25, 7, 3]
    assert s.cyclic.hemv(a, x, y, **window).numpy().tolist() == [38, 7, 20]
    assert s.cyclic.trsv(a, x, **window).numpy().tolist() == [2, 0, 2]
    assert s.cyclic.gemv(a, x, [1, 2, 3], oldest=5, next=5).numpy().tolist() == [1, 2, 3]


@pytest.mark.parametrize("adjoint", [False, True])
@pytest.mark.parametrize("shape", [(5,), (5, 19)])
def test_routines_match_numpy(s, random, assert_close, dtype, adjoint, shape):
    a = random((5, 5), dtype) + 4 * np.eye(5, dtype=dtype)
    d, x, y = np.diag(a), random(shape, dtype), random(shape, dtype)
    window = {"oldest": 5 * 2**40 + 3, "next": 5 * 2**40 + 7}
    w = [3, 4, 0, 1]
    block = a[np.ix_(w, w)]
    strict = np.triu(block, 1)
    diagonal = np.diag(d[w])
    resident = s.upload(x, layout="wide")

    def check(result, matrix, solves=False):
        op = matrix.conj().T if adjoint else matrix
        expected = y.copy()
        expected[w] = np.linalg.solve(op, x[w]) if solves else 2 * op @ x[w] - y[w]
        assert_close(result, expected)

    plain = {**window, "adjoint": adjoint}
    scaled = {**plain, "alpha": 2, "beta": -1}
    check(s.cyclic.axpby(resident, y, **window, alpha=2, beta=-1), np.eye(4))
    check(s.cyclic.dmv(d, resident, y, **scaled), diagonal)
    check(s.cyclic.dsv(d, resident, y, **plain), diagonal, solves=True)
    check(s.cyclic.trsv(a, resident, y, **plain), np.triu(block), solves=True)
    check(s.cyclic.gemv(a, resident, y, **scaled), block)
    check(s.cyclic.hemv(a, resident, y, **scaled), strict + strict.conj().T + diagonal.real)


def test_y_may_be_a_row(s):
    matrix = s.upload(np.arange(6.0).reshape(2, 3))
    result = s.cyclic.axpby([10, NAN, 20], matrix[1], oldest=2, next=4, beta=1j)
    assert result.numpy().tolist() == [10 + 3j, 4, 20 + 5j]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"oldest": 3}, "ends before it starts"),
        ({"next": 4}, "has 4 indices but the ring has 3 slots"),
        ({"next": 2**63}, "does not fit in 64 bits"),
        ({"next": 1.5}, "must be an integer"),
        ({"a": np.eye(4)}, r"a must have shape \(3, 3\)"),
        ({"y": np.ones(2)}, r"y must have shape \(3,\)"),
        ({"x": 1}, "single number"),
        ({"a": np.diag([1, 0, 1]), "oldest": 6, "next": 9}, "logical index 7"),
    ],
)
def test_bad_cyclic_input(s, change, words):
    arguments = {"a": np.eye(3), "x": np.ones(3), "oldest": 0, "next": 2, **change}
    with pytest.raises(tw.InvalidArgumentError, match=words):
        s.cyclic.trsv(**arguments).wait()


def pairs_for(random, count, shape, dtype=np.float64):
    steps = [random(shape, dtype) for _ in range(count)]
    return [(step, step * (1 + abs(random(shape, step.real.dtype)))) for step in steps]


def scipy_solve(pairs, gradient):
    """SciPy starts from the identity, and knows only real vectors."""

    def reals(vector):
        return vector.ravel().view(vector.real.dtype).astype(float)

    steps, changes = (np.array([reals(pair[side]) for pair in pairs]) for side in (0, 1))
    product = LbfgsInvHessProduct(steps, changes).matvec(reals(gradient))
    return product.astype(gradient.real.dtype).view(gradient.dtype).reshape(gradient.shape)


@pytest.mark.parametrize("shape", [37, (9, 5)])
def test_history_matches_scipy(s, random, assert_close, dtype, shape):
    history = s.lbfgs(shape, history=3, dtype=dtype)
    gradient = random(shape, dtype)
    assert (history.shape, history.dtype, history.history) == (gradient.shape, dtype, 3)
    assert_close(history.solve(gradient), gradient)
    pairs = pairs_for(random, 5, shape, dtype)
    for count, (step, change) in enumerate(pairs, 1):
        assert history.push(s.upload(step), change) is True
        assert_close(history.solve(gradient, gamma=1), scipy_solve(pairs[:count][-3:], gradient))
        assert_close(history.solve(change), step)
        assert_close(history.multiply(history.solve(gradient)), gradient)
    assert history.push(gradient, -gradient) is False
    assert (history.version, history.pairs) == (6, 3)


def test_only_vectors_travel(bulk, random, assert_close):
    n = 100_000
    history = bulk.lbfgs(n, history=4)
    pairs = pairs_for(random, 6, n)
    for pair in pairs:
        history.push(*pair)
    gradient = random(n)
    direction = history.solve(bulk.upload(gradient), gamma=1)
    assert_close(direction, scipy_solve(pairs[-4:], gradient))
    assert direction.report.bytes_moved == 2 * 8 * 8
    assert direction.report.peak_workspace_bytes < 8 * n / 100


def test_calls_take_effect_in_order(s, random, assert_close):
    history = s.lbfgs(30, history=1)
    pairs = pairs_for(random, 8, 30)
    results = []
    for step, change in pairs:
        history.push(s.multiply(np.eye(30), step), change)
        results.append(history.solve(change))
    for result, (step, _) in zip(results, pairs, strict=True):
        assert_close(result, step)


def test_a_retry_counts_once(s, random, monkeypatch):
    history = s.lbfgs(10)
    first, second = pairs_for(random, 2, 10)
    assert history.push(*first, expected_version=0)
    assert history.push(*first, expected_version=0)
    with pytest.raises(tw.PreconditionError, match="expects version 0 but the history is at"):
        history.push(*second, expected_version=0)

    def lose_answer(matrix):
        matrix.wait()
        raise tw.UnavailableError

    with monkeypatch.context() as patch:
        patch.setattr(tw.Matrix, "numpy", lose_answer)
        with pytest.raises(tw.UnavailableError):
            history.push(*second)
    assert history.push(*second)
    assert (history.version, history.pairs) == (2, 2)
    assert history.push(*second)
    assert history.pairs == 3


def test_a_named_history_is_shared(s, random, assert_close):
    pairs = pairs_for(random, 13, 10)
    with tw.connect(s.address) as other:
        other.lbfgs(10, history=20, name="fit").push(*pairs[0])
    handles = [s.open_lbfgs("fit") for _ in range(3)]
    assert_close(handles[0].solve(pairs[0][1]), pairs[0][0])
    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(lambda i: handles[i % 3].push(*pairs[i]), range(1, 13)))
    assert (handles[0].name, handles[0].history, handles[0].pairs) == ("fit", 20, 13)

    assert "fit" not in s.matrices()
    with pytest.raises(tw.InvalidArgumentError, match="open_lbfgs"):
        s.matrix("fit")
    s.delete(handles[0])
    with pytest.raises(tw.NotFoundError):
        handles[1].solve(pairs[0][1])
    s.upload([1], name="fit")
    with pytest.raises(tw.InvalidArgumentError, match="is a matrix"):
        s.open_lbfgs("fit")


def test_an_unnamed_history_goes_with_its_handle(bulk, eventually):
    def reserved():
        return bulk.status().reserved_bytes_per_rank

    eventually(lambda: reserved() == 0)
    history = bulk.lbfgs(1_000_000, history=5)
    assert 40e6 <= reserved() < 41e6
    del history
    eventually(lambda: reserved() == 0)


def test_bad_history_input(s):
    for shape, slots, words in [(5, 0, "at least 1"), (-1, 2, "negative"), ((2, 2, 2), 2, "3-D")]:
        with pytest.raises(tw.InvalidArgumentError, match=words):
            s.lbfgs(shape, slots)
    with pytest.raises(tw.OutOfMemoryError):
        s.lbfgs(10**8)
    history = s.lbfgs(3)
    with pytest.raises(tw.InvalidArgumentError, match=r"gradient_change has shape \(4,\)"):
        history.push(np.ones(3), np.ones(4))
    with pytest.raises(tw.ElementTypeError, match="complex"):
        history.solve([1j, 0, 0])
    with pytest.raises(tw.InvalidArgumentError, match="gamma"):
        history.solve([1, 0, 0], gamma=0)
    assert history.version == 0


def test_the_example_reaches_the_minimum():
    example = Path(__file__).parents[2] / "examples/lbfgs_denoise.py"
    printed = subprocess.check_output([sys.executable, example, "--side=60"], text=True)
    assert "the minima agree" in printed
