"""A random call of each function. `n` is NumPy or the namespace, and `d` draws the arguments."""

import contextlib
import operator

import numpy as np

from tilewise._graph.elementwise import FUNCTIONS
from tilewise._numpy.ufuncs import ASSOCIATIVE


def of(call, *ndims, **options):
    """A case that starts from one array."""
    return lambda n, d: call(n, d, d.array(*ndims, **options))


def named(names, call, *ndims, **options):
    """The same case for several functions."""

    def case(name):
        return of(lambda n, d, x: call(getattr(n, name), d, x), *ndims, **options)

    return {name: case(name) for name in names.split()}


def on_pool(n, d):
    """How a function that takes no array is told where to work."""
    return {"like": d.session.zeros(())} if n is np and d.session else {}


def maybe_type(d, kinds="bifc"):
    return d.one(None, d.dtype(kinds))


def mask(d, x):
    return d.either(d.values(d.one(x.shape, x.shape[1:]), "b"))


def after(x, *_):
    """`x`, once the other arguments have changed it."""
    return x


def key(d, shape):
    """Any mixture of the kinds of index."""
    if shape and d.integer(0, 6) == 0:
        return d.either(d.values(shape, "b"))
    count, items = d.one(0, 1, 3, 6), []
    for size in shape[: d.one(1, 2, 2, 2)]:
        kind = d.one("integer", "slice", "slice", "positions", "positions", "mask")
        if kind == "integer":
            items.append(d.integer(-size, size))
        elif kind == "slice":
            items.append(a_slice(d, size))
        elif kind == "positions":
            items.append(d.positions(size, d.one((count,), (count,), (count, 1), (2, count))))
        else:
            items.append(d.either(d.values((size + (d.integer(0, 20) == 0),), "b")))
    extra = d.one(*[[]] * 6, [None], [...], [True])
    position = 0 if extra == [...] and len(items) == len(shape) else d.integer(0, len(items) + 1)
    return (*items[:position], *extra, *items[position:])


def flat_key(d, shape):
    """One that chooses at most two dimensions."""
    index = key(d, shape)
    items = index if isinstance(index, tuple) else (index,)
    arrays = tuple(np.asarray(item) if hasattr(item, "shape") else item for item in items)
    with contextlib.suppress(IndexError):
        if np.ndim(np.empty(shape)[arrays]) > 2:
            return flat_key(d, shape)
    return index


def a_slice(d, size):
    ends = [d.one(None, None, d.integer(-size - 2, size + 3)) for _ in range(2)]
    return slice(*ends, d.one(None, None, 2, 3, -1, -2))


def a_shape_for(d, x):
    rows = d.one(*[size for size in range(1, 30) if x.size % size == 0])
    return d.one((-1,), (rows, -1), (rows, x.size // rows), (-1, rows), x.shape[::-1], (3, 2))


def assign(n, d, x):
    index = flat_key(d, x.shape)
    x[index] = d.beside(x[index][...], x.dtype.kind + "i")
    return x


def add_through(n, d, x):
    index = flat_key(d, x.shape)
    x[index] += d.shaped(x[index].shape, x.dtype.kind)
    return x


def a_view(d, x):
    """Or a copy, where NumPy makes one."""
    way = d.one("T", "slice", "slice", "line", "reshape", "ravel", "part", "new axis", "flip")
    if way == "slice" or (way == "line" and not x.size):
        return x[(*[a_slice(d, size) for size in x.shape], ...)]
    if way == "line" and x.ndim == 2:
        return x[d.integer(0, len(x))]
    if way == "reshape":
        return x.reshape(d.one(*[size for size in range(1, 30) if x.size % size == 0]), -1)
    if way == "part" and x.dtype.kind == "c":
        return d.one(lambda: x.real, lambda: x.imag)()
    if way == "new axis" and x.ndim < 2:
        return x[..., None]
    if way == "ravel" and x.ndim:
        return x.reshape(-1)
    return np.flip(x) if way == "flip" and x.ndim else x.T


def write_among_views(n, d, x):
    """Views of views, with writes through any of them. All must show what NumPy's show."""
    views = [x]
    for _ in range(5):
        views.append(a_view(d, views[d.integer(0, len(views))]))
        target = views[d.integer(0, len(views))]
        way = d.one("add", "assign", "mask", "flat", "none")
        if way == "add":
            target += d.shaped(target.shape[-1:], "i")
        elif way == "assign":
            part = target[(*[a_slice(d, size) for size in target.shape], ...)]
            part[...] = d.shaped(part.shape, "i")
        elif way == "mask":
            target[d.shaped(target.shape, "b")] = d.integer(20, 30)
        elif way == "flat":
            target.flat[a_slice(d, target.size)] = [31, 32, 33]
    return views


OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift"


def ufunc_case(name):
    def case(n, d):
        function = getattr(n, name)
        x = d.array(kinds={"reciprocal": "fc", "conj": "ifc"}.get(name, "bifc"), special=True)
        # Complex powers of 0 and the sides of branch cuts are tested with the service's functions.
        x = x + (0.125 + 0.375j) if x.dtype.kind == "c" else x
        if getattr(np, name).nin == 2:
            other = d.beside(x, "bifc" if x.dtype.kind != "f" else "bif", x.dtype.kind != "c")
            return function(*[x, other][:: d.one(1, -1)])
        return function(x)

    return case


def operator_case(name):
    def case(n, d):
        x = d.array(1, 2)
        x = x + 0.375j if x.dtype.kind == "c" else x
        other = d.beside(x, "bif")
        if name.startswith("i"):
            view = x[...]
            return getattr(operator, name)(x, other) is x, view
        return getattr(operator, name)(*[x, other][:: d.one(1, -1)])

    return case


def with_out(n, d, x):
    out = d.shaped(x.shape, "bif")
    where = d.one(True, None) or mask(d, out)
    return n.add(x, d.beside(x), out=out, where=where) is out, out


def associative(d):
    return getattr(np, d.one(*sorted(ASSOCIATIVE - {"multiply"})))


def at(n, d, x):
    index = tuple(d.positions(size, (7,)) for size in x.shape[: d.one(1, 2)])
    ufunc = d.one(np.add, np.add, np.subtract, np.multiply, np.maximum, np.minimum)
    return after(x, ufunc.at(x, index, d.shaped(d.one((), x[index].shape), x.dtype.kind)))


def join(function, d, x):
    parts = [x, d.either(d.values(x.shape)), d.one(x, x, x.T)]
    return function(parts, axis=d.one(0, 1, -1))


def matmul(function, d, x):
    shape = d.one((x.shape[-1],), (x.shape[-1], *d.shape(1)), (x.shape[-1], *d.shape(1)), (2, 3))
    return function(x, d.either(d.values(shape)))


def tensordot(function, d, x):
    y = d.shaped(d.one(x.shape, x.shape[::-1], x.shape[-1:], x.shape[:1]))
    return function(x, y, axes=d.one(0, 1, x.ndim, ([0], [0]), ([-1], [-1]), ([0, 1], [1, 0])))


def take(function, d, x):
    axis = d.one(0, -1)
    return function(x, d.positions(x.shape[axis], d.one(1, 14) * bool(x.size)), axis=axis)


def along(function, d, x):
    axis = d.integer(-x.ndim, x.ndim)
    shape = list(x.shape)
    shape[axis] = d.one(1, 6)
    return function(x, d.positions(x.shape[axis], shape), axis=axis)


def counts(d, x, axis):
    size = x.size if axis is None else x.shape[axis]
    return d.one(0, 3, None) or d.either(np.abs(d.values((d.one(size, size, 1),), "i")) % 3)


def repeat(function, d, x):
    axis = d.one(None, d.integer(-x.ndim, x.ndim))
    return function(x, counts(d, x, axis), axis=axis)


def search(function, d, x):
    values = d.beside(d.values(d.shape()), special=True)
    if d.flag():
        return function(np.sort(x), values, side=d.one("left", "right"))
    return function(x, values, sorter=np.argsort(x))


def reduced(function, d, x):
    return function(x, axis=d.axes(x), keepdims=d.flag())


def unit(x):
    """Elements whose products stay in range."""
    return x if x.dtype.kind in "bi" else x / 8 + 1


# The standard's functions, called in the ways that it and NumPy share.
STANDARD = {
    **named("zeros_like ones_like", lambda f, d, x: f(x, dtype=maybe_type(d))),
    **named("empty_like", lambda f, d, x: (f(x).shape, f(x, dtype=d.dtype()).dtype)),
    **named("full_like", lambda f, d, x: f(x, d.one(1, 2.5, 2**60 + 1), dtype=maybe_type(d))),
    "zeros": lambda n, d: n.zeros(d.shape(), dtype=maybe_type(d), **on_pool(n, d)),
    "ones": lambda n, d: n.ones(d.shape(), dtype=maybe_type(d), **on_pool(n, d)),
    "empty": lambda n, d: n.empty(d.one(d.shape(), -1), **on_pool(n, d)).shape,
    "full": lambda n, d: n.full(d.shape(), d.one(True, -(2**60) - 1, 0.1, 2j), **on_pool(n, d)),
    "eye": lambda n, d: n.eye(
        *d.shape(1, 2), k=d.one(0, 0, 2, -3), dtype=d.dtype(), **on_pool(n, d)
    ),
    "arange": lambda n, d: n.arange(
        *d.one([9], [0], [-3, 20, 4], [5, -4, -2], [0.5, 3, 0.1], [2, 1]),
        dtype=maybe_type(d, "fc"),
        **on_pool(n, d),
    ),
    "asarray": lambda n, d: n.asarray(
        d.values(d.shape()).tolist(), dtype=maybe_type(d), **on_pool(n, d)
    ),
    "linspace": lambda n, d: n.linspace(
        d.array(0, 0, 1, kinds="ifc"), 7.5, d.one(0, 1, 2, 11), endpoint=d.flag()
    ),
    "meshgrid": lambda n, d: n.meshgrid(
        *[d.array(1) for _ in range(d.one(1, 2, 2, 3))], indexing=d.one("xy", "ij")
    ),
    **named("tril triu", lambda f, d, x: f(x, k=d.integer(-4, 5)), 2),
    **named("astype", lambda f, d, x: f(x, d.dtype("ifc"), copy=d.flag())),
    **named("can_cast", lambda f, d, x: f(x, d.dtype())),
    **named("result_type", lambda f, d, x: f(x, d.dtype(), d.one(1, 1.0, 1j))),
    **named(
        "clip",
        lambda f, d, x: f(
            x, min=d.one(None, -1), max=d.one(None, x / 2 if x.dtype.kind == "f" else 1)
        ),
        kinds="if",
        special=True,
    ),
    **named("real imag round", lambda f, d, x: f(x), kinds="ifc", special=True),
    **named("broadcast_arrays", lambda f, d, x: f(x, d.beside(x))),
    **named("broadcast_to", lambda f, d, x: f(x, d.one((3, *x.shape[-1:]), (5, 7), x.shape))),
    **named("concat stack", join),
    **named("expand_dims", lambda f, d, x: f(x, axis=d.one(0, -1, 1, (0, 1)))),
    **named("flip", lambda f, d, x: f(x, axis=d.axes(x))),
    **named("moveaxis", lambda f, d, x: f(x, d.axis(x), d.axis(x))),
    **named("permute_dims", lambda f, d, x: f(x, d.one((0, 1), (1, 0), (0,), (0, 0), ()))),
    **named("repeat", repeat, 1, 2),
    **named(
        "reshape",
        lambda f, d, x: f(d.one(x, x.T), a_shape_for(d, x), copy=d.one(None, True, False)),
    ),
    **named("roll", lambda f, d, x: f(x, d.integer(-30, 30), axis=d.one(None, d.axis(x), (0, -1)))),
    **named("squeeze", lambda f, d, x: f(d.one(x, x[:1]), axis=d.axis(x)), 1, 2),
    **named("tile", lambda f, d, x: f(x, d.one((2,), (3, 1), (2, 3), (0, 2), ()))),
    **named("unstack", lambda f, d, x: f(x, axis=d.axis(x)), 1, 2),
    **named("matmul", matmul, 1, 2),
    **named("matrix_transpose", lambda f, d, x: f(x)),
    **named("tensordot", tensordot, 1, 2),
    **named(
        "vecdot",
        lambda f, d, x: f(x, d.shaped(d.one(x.shape, x.shape[-1:])), axis=d.one(-1, -1, 0)),
        1,
        2,
    ),
    **named(
        "argmax argmin",
        lambda f, d, x: f(x, axis=d.one(None, d.axis(x)), keepdims=d.flag()),
        special=True,
    ),
    **named("nonzero", lambda f, d, x: f(x), special=True),
    **named("searchsorted", search, 1, special=True),
    **named("where", lambda f, d, x: f(x, d.beside(x), d.beside(x))),
    **named("take", take, 1, 2),
    **named("take_along_axis", along, 1, 2),
    **named("sort argsort", lambda f, d, x: f(x, axis=d.axis(x), stable=True), 1, 2, special=True),
    **named("isin", lambda f, d, x: f(x, d.array(special=True), invert=d.flag()), special=True),
    **named("unique_all unique_counts", lambda f, d, x: f(x), special=True),
    **named("unique_inverse", lambda f, d, x: f(x)),
    **named("unique_values", lambda f, d, x: np.sort(f(x)), special=True),
    **named("all any count_nonzero max min mean sum", reduced, special=True),
    **named("prod", lambda f, d, x: reduced(f, d, unit(x))),
    **named(
        "std var",
        lambda f, d, x: f(x, axis=d.axes(x), correction=d.one(0, 1, 2.5), keepdims=d.flag()),
    ),
    **named(
        "cumulative_sum cumulative_prod",
        lambda f, d, x: f(unit(x), axis=d.one(None, d.axis(x)), include_initial=d.flag()),
    ),
    **named(
        "diff",
        lambda f, d, x: f(x, axis=d.axis(x), n=d.one(0, 1, 1, 3), prepend=x, append=d.array(0)),
    ),
}

# NumPy's other names, and the parameters that only it has.
NUMPY = {
    **{name: ufunc_case(name) for name, ufunc in FUNCTIONS.items() if ufunc.__name__ == name},
    **{name: ufunc_case(name) for name in ("divmod", "modf")},
    **named(
        "copy flatnonzero shape ndim size iscomplexobj isrealobj array_str", lambda f, d, x: f(x)
    ),
    **named("common_type", lambda f, d, x: f(x), kinds="ifc"),
    **named("may_share_memory", lambda f, d, x: (f(x, x.T), f(x, x + 1)), 0),
    **named("array asanyarray", lambda f, d, x: f([x, x], like=x)),
    "identity": lambda n, d: n.identity(d.one(0, 9), maybe_type(d), **on_pool(n, d)),
    **named("ravel", lambda f, d, x: f(d.one(x, x.T), d.one(*"CFAK"))),
    **named("swapaxes", lambda f, d, x: f(x, d.axis(x), d.axis(x))),
    **named(
        "diagonal trace",
        lambda f, d, x: f(x, d.one(0, 0, 2, -3, 30), *d.one((0, 1), (1, 0))),
        1,
        2,
        2,
        2,
    ),
    **named("around", lambda f, d, x: f(x * 37, d.integer(-2, 3)), kinds="if"),
    **named(
        "amax amin", lambda f, d, x: f(x, d.axes(x), initial=1, where=mask(d, x)), special=True
    ),
    **named(
        "cumsum cumprod", lambda f, d, x: f(unit(x), d.one(None, d.axis(x)), maybe_type(d, "c"))
    ),
    **named(
        "compress", lambda f, d, x: f(d.shaped((d.one(len(x), 2),), "b"), x, d.one(None, 0)), 1, 2
    ),
    **named(
        "put",
        lambda f, d, x: after(
            x, f(x, d.positions(x.size + 1, (5,)), [1, 2], d.one("raise", "wrap", "clip"))
        ),
        1,
        2,
    ),
    **named("copyto", lambda f, d, x: after(x, f(x, d.beside(x), where=mask(d, x)))),
    **named("unique", lambda f, d, x: f(x, d.flag(), d.flag(), True), special=True),
    "unique lines": of(
        lambda n, d, x: n.unique(x > 0, d.flag(), d.flag(), True, d.one(0, 1)), 2, kinds="if"
    ),
    "sort descending": of(
        lambda n, d, x: d.one(n.sort, n.argsort)(x, stable=True, descending=True),
        1,
        2,
        special=True,
    ),
    "reshape by columns": of(lambda n, d, x: x.reshape(a_shape_for(d, x), order="F")),
    "take with a mode": of(
        lambda n, d, x: x.take(d.positions(40, d.shape()), mode=d.one("wrap", "clip"))
    ),
    "sum with options": of(
        lambda n, d, x: x.sum(d.axes(x), maybe_type(d, "fc"), None, d.flag(), 1, mask(d, x))
    ),
    "mean with options": of(
        lambda n, d, x: d.one(n.mean, n.var, n.std, n.any, n.all)(x, d.axes(x), where=mask(d, x))
    ),
    "reduction with out": of(
        lambda n, d, x: after(out := d.shaped(x.shape[1:], "f"), n.sum(x, 0, out=out)),
        1,
        2,
        kinds="if",
    ),
    "ufunc with out": of(with_out),
    "ufunc with dtype": of(lambda n, d, x: d.one(n.add, n.divide)(x, 3, dtype=d.dtype("ifc"))),
    "ufunc.reduce": of(
        lambda n, d, x: associative(d).reduce(x, d.one(0, None, -1), keepdims=d.flag()),
        1,
        2,
        kinds="if",
    ),
    "ufunc.accumulate": of(
        lambda n, d, x: associative(d).accumulate(x, d.one(0, -1)), 1, 2, kinds="if"
    ),
    "ufunc.outer": of(lambda n, d, x: n.subtract.outer(x, d.array(0, 1)), 0, 1, 1, 2),
    "ufunc.at": of(at, 1, 2, kinds="if"),
    "sort in place": of(lambda n, d, x: after(x, x.T.sort(d.axis(x))), 1, 2),
    **{
        f"operator.{prefix}{name}": operator_case(prefix + (name.rstrip("_") if prefix else name))
        for name in OPERATORS.split()
        for prefix in ("", "i")
    },
    **{f"operator.{name}": operator_case(name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}

INDEXING = {
    "reading": of(lambda n, d, x: x[key(d, x.shape)]),
    "assigning": of(assign, 1, 2, 2),
    "adding": of(add_through, 1, 2, 2),
    "views": of(write_among_views, 1, 2, 2, kinds="ifc"),
}
