"""Runs one random call on arrays and again on handles, and compares what comes of it."""

import os
import re
import warnings
import zlib

import numpy as np

import tilewise as tw
from tilewise._graph import pieces
from tilewise._graph.arrays import resident
from tilewise._graph.node import StoredMatrix
from tilewise._graph.operations import Call, Plain
from tilewise._transport.options import layout_name
from tilewise.v1.job_pb2 import OutputOptions, Step

TYPES = ["bool", "int64", "float32", "float64", "complex64", "complex128"]
# With blocks of 4, the longer sides reach every rank.
SIZES = [0, 1, 1, 2, 3, 5, 7, 9, 13, 14, 26]
LAYOUTS = ["grid", "grid", "tall", "wide", "replicated"]
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0]
# Of a call that is wrong in two ways, the pool reports these before the types, and NumPy after.
_FOUND_FIRST = "not broadcast|cannot replace the shape|negative integer powers"
# For a longer search: the first seed and their number.
SEEDS = os.environ.get("TILEWISE_NUMPY_SEEDS")


class Draw:
    """Random arguments. With a session, the same seed gives handles in place of arrays."""

    def __init__(self, seed, session=None):
        self.session = session
        self._random = np.random.default_rng(seed)
        self._placing = np.random.default_rng([*seed, 1])
        self.drawn = []

    def one(self, *choices):
        chosen = choices[self._random.integers(len(choices))]
        self.drawn.append(chosen)
        return chosen

    def flag(self):
        return self.one(False, True)

    def integer(self, low, high):
        return self.one(*range(low, max(high, low + 1)))

    def dtype(self, kinds="bifc"):
        return np.dtype(self.one(*[name for name in TYPES if np.dtype(name).kind in kinds]))

    def shape(self, *ndims):
        return tuple(self.one(*SIZES) for _ in range(self.one(*ndims or (0, 1, 1, 2, 2, 2))))

    def axis(self, x):
        """Now and then out of range."""
        return 2 if not x.ndim or self.integer(0, 12) == 0 else self.integer(-x.ndim, x.ndim)

    def axes(self, x):
        return self.one(None, self.axis(x), self.axis(x), (), tuple(range(x.ndim)))

    def values(self, shape, kinds="bifc", special=False):
        """Quarters, so that there are ties and sums are exact."""
        dtype = self.dtype(kinds)
        parts = self._random.integers(-9, 10, (2, *shape)) / (4 if dtype.kind in "fc" else 1)
        if special and dtype.kind == "f" and self.flag():
            rare = self._random.random(parts.shape) < 0.15
            parts = np.where(rare, self._random.choice(SPECIAL, parts.shape), parts)
        values = {"b": parts[0] > 0, "c": parts[0] + 1j * (parts[1] if dtype.kind == "c" else 0)}
        return np.array(values.get(dtype.kind, parts[0]), dtype)

    def array(self, *ndims, kinds="bifc", special=False):
        return self.shaped(self.shape(*ndims), kinds, special)

    def shaped(self, shape, kinds="bifc", special=False):
        return self.place(self.values(shape, kinds, special))

    def beside(self, x, kinds="bifc", special=False):
        """A handle, an array or a number that mostly broadcasts to x."""
        shape = self.one(*[x.shape] * 4, x.shape[1:], (*x.shape[:1], 1)[: x.ndim], (), self.shape())
        values = self.values(shape, kinds, special)
        return values.item() if not shape and self.flag() else self.either(values)

    def positions(self, size, shape):
        """Now and then out of range."""
        excess = self.integer(0, 12) == 0
        return self.either(self._random.integers(-size - excess, max(size + excess, 1), shape))

    def either(self, values):
        return self.place(values) if self.flag() else values

    def place(self, values):
        """In any layout, and stored as it is, transposed or within a larger matrix."""
        self.drawn.append(f"{values.dtype}{list(values.shape)}")
        if self.session is None:
            return values.copy()
        way, layout = self._placing.integers(4), str(self._placing.choice(LAYOUTS))
        self.drawn.append(f"{layout}/{way}")
        stored = values.T if way == 1 else np.pad(values, 1) if way == 2 and values.ndim else values
        node = _in_layout(self.session._graph, stored, layout)
        if way == 1 and values.ndim == 2:
            node = tw.Matrix(node).T._node
        elif way == 2 and values.ndim:
            node = node[(slice(1, -1),) * values.ndim]
        return tw.Matrix(node) if values.ndim else tw.Matrix(node)[...]


class LargeDraw(Draw):
    """Arrays so large that the results made from them are distributed too."""

    def shape(self, *ndims):
        shapes = [(), (70_002,), (70_002,), (302, 264), (9_002, 9), (10, 7_001)]
        return self.one(*[shape for shape in shapes if len(shape) in (ndims or (1, 2))])


def _in_layout(graph, values, layout):
    """As an upload, but in the array's own type, and with no round trip for a small one."""
    source = resident(graph, values, values.dtype)
    step = Plain(
        Call(
            pieces.key(Step.DESCRIPTOR, "copy"),
            b"",
            ((pieces.key(Step().copy.DESCRIPTOR, "a"),),),
            ndims=(values.ndim,),
            output_options=OutputOptions(layout=layout_name(layout)).SerializeToString(),
        ),
        [source.source],
        source,
    )
    node = StoredMatrix(graph, step, values.shape, values.dtype)
    graph.record(step)
    return node


def compare(name, case, session, draws, namespace=np, kind=Draw):
    """`case(library, draw)` must give the same with handles as NumPy does with arrays."""
    first, count = map(int, SEEDS.split(":")) if SEEDS else (0, draws)
    ranks = session._client.ranks
    for number in range(first, first + count):
        seed = [zlib.crc32(name.encode()), ranks, number]
        expected = _outcome(case, np, kind(seed))
        draw = kind(seed, session)
        found = _outcome(case, namespace, draw)
        try:
            assert_same(found, expected)
        except (AssertionError, tw.Error) as error:
            error.add_note(f"{name}, seed {number} on {ranks} ranks, after drawing {draw.drawn}")
            raise


def assert_same(found, expected):
    if isinstance(expected, Exception):
        kinds = [kind for kind in (IndexError, ValueError, TypeError) if isinstance(expected, kind)]
        assert isinstance(found, Exception), f"NumPy raised {expected!r}"
        if isinstance(expected, TypeError) and re.search(_FOUND_FIRST, str(found)):
            return
        assert any(isinstance(found, kind) for kind in kinds), f"{found!r} for {expected!r}"
    elif isinstance(found, Exception):
        if not (isinstance(found, tw.DimensionError) and _dimensions(expected) > 2):
            raise AssertionError(f"NumPy raised nothing, but handles raised {found!r}") from found
    elif isinstance(expected, tuple | list):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic):
        assert isinstance(found, tw.Matrix), f"a {type(found)} is no handle"
        _assert_same_elements(found, np.asarray(expected))
    else:
        assert found == expected


def _assert_same_elements(found, expected):
    # NumPy computes with bools in float16 and int8, which the pool does not have.
    coarse = expected.dtype
    dtype = {"float16": "float32", "int8": "int64"}.get(coarse.name, coarse)
    assert (found.shape, found.dtype) == (expected.shape, dtype)
    if coarse.kind in "bi":
        np.testing.assert_array_equal(found.numpy(), expected)
    else:
        tolerance = (4 if coarse == np.float16 else 64) * float(np.finfo(coarse).eps)
        np.testing.assert_allclose(found.numpy(), expected, rtol=tolerance, atol=tolerance)


def _dimensions(result):
    return max(map(_dimensions, result)) if isinstance(result, tuple | list) else np.ndim(result)


def _outcome(case, library, draw):
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        warnings.simplefilter("error", np.exceptions.ComplexWarning)
        try:
            result = case(library, draw)
            return result.wait() if isinstance(result, tw.Matrix) else result
        except np.exceptions.ComplexWarning as warning:  # The pool never drops an imaginary part.
            return TypeError(str(warning))
        except (IndexError, ValueError, TypeError) as error:
            return error
