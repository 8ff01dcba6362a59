"""Handles compare by value."""

import fractions
import operator

import numpy as np
import pytest

RELATIONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize("number", [14, 15, 16, float("nan")])
def test_single_elements_compare_by_value(s, number):
    total = s.upload([4, 5, 6]).sum()
    others = [number, np.float32(number), np.array(number), np.array([number]), [number]]
    for other in *others, s.full((), number), s.upload([[number]]):
        for relation in RELATIONS:
            assert bool(relation(total, other)) is relation(15, number)
            assert bool(relation(other, total)) is relation(number, 15)
    assert (number in total[None]) == (number == 15)
    assert (total in [13, number]) == (number == 15)


def test_numbers_compare_as_in_numpy(s):
    assert s.full((), 0.1, "float32") == 0.1
    assert s.full((), 0.1, "float32") != np.float64(0.1)
    assert s.full((), 0.5) == fractions.Fraction(1, 2)
    assert s.full((), 2j) == 2j
    assert s.full((), 2j) < 3


@pytest.mark.parametrize("relation", RELATIONS)
def test_more_elements_give_a_handle_of_bools(s, relation):
    def pairs(y):
        return [(y, 3), (y, y), (y, np.ones(3)), (y[0], [3, 3]), (y[:0], 3), (np.float64(3), y)]

    Y = np.array([3.0, 1, np.nan])
    for ours, theirs in zip(pairs(s.upload(Y)), pairs(Y), strict=True):
        for order in 1, -1:
            result = relation(*ours[::order])
            np.testing.assert_array_equal(result.numpy(), relation(*theirs[::order]), strict=True)
            with pytest.raises(ValueError, match="not a single number"):
                bool(result)


def test_in_looks_at_every_element(s):
    y = s.upload([3.0, 1])
    assert (1 in y, 2 in y, 1 in y[:0]) == (True, False, False)


def test_what_holds_no_numbers_equals_no_matrix(s):
    y = s.upload([3.0, 1])
    for other in None, "auto":
        assert (y == other, y != other, other in y) == (False, True, False)


def test_matrices_are_keys_but_single_numbers_are_not(s):
    a, b = s.ones(2), s.ones(2)
    assert [{a: "a", b: "b"}[key] for key in (a, b)] == ["a", "b"]
    with pytest.raises(TypeError, match="float"):
        _ = a.sum() in {2, 3}


@pytest.mark.parametrize(
    "make",
    [
        lambda s: s.qr(np.eye(2)),
        lambda s: s.svd(np.eye(2)),
        lambda s: s.lstsq(np.eye(2), np.ones(2)),
        lambda s: s.lbfgs(2),
    ],
    ids=["qr", "svd", "lstsq", "lbfgs"],
)
def test_results_that_hold_handles_are_not_compared(s, make):
    first, second = make(s), make(s)
    for relation in operator.eq, operator.ne:
        with pytest.raises(TypeError, match=r"\.numpy\(\)"):
            relation(first, second)
    assert {first: 1, second: 2}[second] == 2
