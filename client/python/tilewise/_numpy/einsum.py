"""Einstein sums whose operands, and products on the way, have at most two dimensions."""

import itertools
import math
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tilewise import errors
from tilewise._matrix.dispatch import implements, unsupported
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import reductions
from tilewise._numpy.arguments import Out, handles_beside, into
from tilewise._transport.elements import DType, any_checked_dtype, check_dimensions

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
# The labels of the axes that an ellipsis stands for.
_UNNAMED = "01"


class _Term(NamedTuple):
    labels: str
    values: Matrix


@implements(np.einsum)
def einsum(
    subscripts: Any,
    /,
    *operands: Any,
    out: Out = None,
    dtype: DTypeLike | None = None,
    optimize: Any = False,
) -> Matrix:
    """Multiplies two operands at a time, always the pair with the smallest product."""
    if not isinstance(subscripts, str):
        raise unsupported("numpy.einsum with lists of axes in place of a string")
    values = handles_beside(out, *operands)
    common = np.result_type(*(x.dtype for x in values))
    if dtype is not None:
        common = any_checked_dtype(dtype)
        values = [x.astype(common, casting="safe", copy=False) for x in values]
    inputs, output = _parse(subscripts, [x.ndim for x in values])
    check_dimensions(f"the result of einsum({subscripts!r})", len(output))
    terms = [_diagonal(_Term(*each)) for each in zip(inputs, values, strict=True)]
    sizes = _sizes(terms)
    terms = [_without_broadcast_axes(term, sizes) for term in terms]

    def wanted(*places: int) -> str:
        """The labels of these terms that the output or another term has."""
        others = "".join(term.labels for place, term in enumerate(terms) if place not in places)
        own = dict.fromkeys("".join(terms[place].labels for place in places))
        return "".join(label for label in own if label in output + others)

    terms = [_summed(term, wanted(place), common) for place, term in enumerate(terms)]
    while len(terms) > 1:
        kept = {pair: wanted(*pair) for pair in itertools.combinations(range(len(terms)), 2)}
        i, j = min(
            kept, key=lambda p: (len(kept[p]) > 2, math.prod(map(sizes.__getitem__, kept[p])))
        )
        check_dimensions(f"a product in einsum({subscripts!r})", len(kept[i, j]))
        terms[i] = _product(terms[i], terms.pop(j), kept[i, j], common)
    return into(out, _aligned(terms[0], output))


def _parse(subscripts: str, ndims: list[int]) -> tuple[list[str], str]:
    """A label for each axis of each operand, and of the output."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    given = left.split(",")
    if not all(map(_TERM.fullmatch, [*given, right])) or len(given) != len(ndims):
        raise errors.InvalidArgumentError(
            f"{subscripts!r} is not the subscripts of {len(ndims)} operands, as 'ij,jk->ik' is of 2"
        )
    inputs = []
    for labels, ndim in zip(given, ndims, strict=True):
        unnamed = max(ndim - len(labels.replace("...", "")), 0)
        inputs.append(labels.replace("...", _UNNAMED[len(_UNNAMED) - unnamed :]))
        if len(inputs[-1]) != ndim:
            raise errors.InvalidArgumentError(f"{labels!r} does not fit a {ndim}-D operand")
    every = "".join(inputs)
    ellipsis = "".join(label for label in _UNNAMED if label in every)
    if not arrow:
        right = "..." + "".join(sorted(x for x in every if x.isalpha() and every.count(x) == 1))
    output = right.replace("...", ellipsis)
    if len(set(output)) < len(output) or not set(ellipsis) <= set(output) <= set(every):
        raise errors.InvalidArgumentError(
            f"the output of {subscripts!r} must list labels of its operands, each once, and keep "
            "their ellipsis"
        )
    return inputs, output


def _diagonal(term: _Term) -> _Term:
    """A label that is given twice selects the diagonal, as a view that can be written."""
    labels, x = term
    if len(set(labels)) == len(labels):
        return term
    if x.shape[0] != x.shape[1]:
        raise errors.InvalidArgumentError(f"{labels!r} needs a square, not the shape {x.shape}")
    return _Term(labels[0], x._view(x._strides.diagonal(0)))


def _sizes(terms: list[_Term]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for labels, x in terms:
        for label, size in zip(labels, x.shape, strict=True):
            known = sizes.get(label, 1)
            if size != known and 1 not in (size, known):
                raise errors.InvalidArgumentError(
                    f"the axis {label if label.isalpha() else '...'!r} has the lengths {known} and "
                    f"{size}; they must be equal, or 1"
                )
            sizes[label] = known if size == 1 else size
    return sizes


def _without_broadcast_axes(term: _Term, sizes: dict[str, int]) -> _Term:
    labels, x = term
    is_full = [sizes[label] == size for label, size in zip(labels, x.shape, strict=True)]
    key = (*[slice(None) if full else 0 for full in is_full], ...)
    return _Term("".join(itertools.compress(labels, is_full)), x[key])


def _summed(term: _Term, kept: str, dtype: DType) -> _Term:
    """Over all of its labels but those that are kept."""
    if not (axes := tuple(i for i, label in enumerate(term.labels) if label not in kept)):
        return term
    labels = "".join(label for label in term.labels if label in kept)
    return _Term(labels, reductions.sum(term.values, axes, dtype))


def _product(a: _Term, b: _Term, kept: str, dtype: DType) -> _Term:
    shared = set(a.labels) & set(b.labels)
    if len(shared) == 1 and (inner := shared.pop()) not in kept:
        rows, cols = a.labels.replace(inner, ""), b.labels.replace(inner, "")
        x, y = _aligned(a, rows + inner), _aligned(b, inner + cols)
        if np.result_type(x.dtype, y.dtype) != dtype:  # A third operand has a wider type.
            x = x.astype(dtype)
        return _Term(rows + cols, x @ y)
    labels = "".join(dict.fromkeys(a.labels + b.labels))
    return _summed(_Term(labels, _aligned(a, labels) * _aligned(b, labels)), kept, dtype)


def _aligned(term: _Term, labels: str) -> Matrix:
    """With its axes in the order of `labels`, and new ones for those that it lacks."""
    x = term.values if term.labels in labels else term.values.T
    if len(term.labels) == len(labels):
        return x
    return x[tuple(slice(None) if label in term.labels else None for label in labels)]
