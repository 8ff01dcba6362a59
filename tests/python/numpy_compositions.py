"""A random call of each of NumPy's functions beyond the Array API, as in `numpy_cases`."""

import numpy as np
from numpy_cases import a_slice, after, named, of

from tilewise._numpy.quantiles import METHODS

SUBSCRIPTS = """
    i-> i,i i,i->i i,j ii ii->i ij ji ij->j ij->i ij-> ij,j ij,i->j i,ij->ji ij,jk ij,kj->ki
    ij,ij ij,ji->i ij,ij->ij ij,kl->ik ij,jk->j ii,ij->j ,ij ...j,j ...i,...i->... i...->...
    ij,jk,ik->i i,ij,j ij,kl,jk ij,jk,kl,li
"""


def same(d, x, kinds="bifc"):
    """A handle or an array of x's shape."""
    return d.either(d.values(x.shape, kinds))


def factors(d, shape_of_b):
    a = d.array()
    return a, d.either(d.values(shape_of_b(a)))


def einsum(n, d):
    subscripts = d.one(*SUBSCRIPTS.split())
    sizes = {label: d.one(2, 5, 9) for label in "ijkl."}
    terms = subscripts.partition("->")[0].replace("...", ".").split(",")
    # Now and then an axis is broadcast, or has a wrong length.
    shapes = [[d.one(*[sizes[label]] * 14, 1, 3) for label in term] for term in terms]
    return n.einsum(subscripts, *[d.shaped(shape, "ifc") for shape in shapes])


def add_to_einsums_diagonal(n, d):
    x = d.shaped((9, 9), "ifc")
    n.einsum("ii->i", x)[:] += 1
    return x


def multi_dot(n, d):
    sizes = [d.one(1, 2, 5, 9) for _ in range(d.integer(2, 7))]
    shapes = [sizes[i : i + 2] for i in range(len(sizes) - 1)]
    shapes[0], shapes[-1] = shapes[0][d.flag() :], shapes[-1][: 1 + d.flag()]
    return n.linalg.multi_dot([d.shaped(shape, "i") * 1.0 for shape in shapes])


def block(n, d):
    rows, cols = (d.one(1, 5), d.one(2, 6)), (d.one(1, 5), d.one(3, 6))
    blocks = [[d.shaped((m, k)) for k in cols] for m in rows]
    return n.block(
        d.one(blocks, blocks[0], [blocks[0], [np.ones(sum(cols))]], [blocks[0][0][0], 3])
    )


def insert(n, d, x):
    axis = d.one(None, d.axis(x))
    size = x.size if axis is None else x.shape[axis % x.ndim]
    places = d.one(d.integer(-size - 1, size + 2), [0], [size, 0, 0, -size], a_slice(d, size))
    values = d.one(7, d.shaped(x.shape[:1], x.dtype.kind), d.shaped(x.shape[1:], x.dtype.kind))
    return n.insert(x, places, values, axis)


def delete(n, d, x):
    axis = d.one(None, d.axis(x))
    size = x.size if axis is None else x.shape[axis % x.ndim]
    mask = d.values((size,), "b")
    chosen = d.one(d.integer(-size, size), d.positions(size, 3), a_slice(d, size), mask, [])
    return n.delete(x, chosen, axis)


def pad(n, d, x):
    widths = d.one(0, 2, (1, 30), [(3, 0), (0, 2)][: x.ndim], -1, 1.5)
    if mode := d.one(None, None, "edge", "wrap", "reflect", "symmetric"):
        return n.pad(x, widths, mode)
    return n.pad(x, widths, constant_values=d.one(1, (0, 3)))


def partition(n, d, x):
    axis = d.integer(-x.ndim, x.ndim)
    kth = d.integer(0, x.shape[axis] + 1)
    by_position = n.take_along_axis(x, n.argpartition(x, kth, axis), axis)
    return [n.take(each, [kth], axis) for each in (n.partition(x, kth, axis), by_position)]


def put_along_axis(n, d, x):
    axis = d.one(None, d.integer(-x.ndim, x.ndim))
    places = n.argsort(x, axis, stable=True)
    return after(x, n.put_along_axis(x, places, d.shaped(places.shape, x.dtype.kind), axis))


def weights(d, shape):
    return d.either(abs(d.values(shape, "if")) + 1)


def average(n, d, x):
    axis = d.one(None, d.axis(x), (1, 0))
    given = d.one(None, weights(d, x.shape), weights(d, x.shape[:1]), weights(d, x.shape[::-1]))
    return n.average(x, axis, given, d.flag(), keepdims=d.flag())


def cov(n, d):
    count, rowvar = d.one(9, 14), d.flag()
    x, y = (d.shaped(d.one((count,), (5, count))[:: 1 if rowvar else -1]) for _ in range(2))
    counts = d.one(None, None, d.either(abs(d.values((count,), "i"))), np.full(count, 0.5))
    trust = d.one(None, weights(d, (count,)))
    return n.cov(x, d.one(None, y), rowvar, d.flag(), d.one(None, 0, 2), counts, trust)


def quantile(function, d, x):
    q = np.array(d.one(0.0, 1.0, 0.5, 0.3, 0.25, 1.5, [0.875, 0.125, 0.4]))
    q = q * (100 if "percent" in function.__name__ else 1)
    method = d.one("linear", d.one(*METHODS))
    return function(
        x,
        d.one(q.reshape(-1), q.tolist()),
        d.one(None, d.axis(x)),
        method=method,
        keepdims=d.flag(),
    )


def with_nan(call, *ndims, kinds="if"):
    """A case with NaN but no infinity, which NumPy's interpolation turns into NaN."""

    def case(function, d, _):
        values = d.values(tuple(size + 2 for size in d.shape(*ndims)), kinds)
        if values.dtype.kind in "fc" and d.flag():
            values[d.values(values.shape, "i") > d.one(-6, 6)] = np.nan
        return call(function, d, d.place(values))

    return case


def bincount(n, d):
    x = d.shaped(d.one((1,), (26,), (26,), (3, 3)), d.one("i", "bif")) + d.one(9, 9, 0)
    return n.bincount(x, d.one(None, same(d, x, "if")), d.one(0, 30))


def histogram(n, d, x):
    bins = d.one(1, 7, 0, [-2, -0.5, 0, 0, 1.25], d.either(np.arange(-3, 4)), [1, 0])
    limits = d.one(None, None, (-1, 1.5))
    return n.histogram(x, bins, limits, d.flag(), d.one(None, weights(d, x.shape)))


def ascending(d, size):
    return d.either(np.cumsum(abs(d.values((size,), "i")) + 1) * d.one(1, 0.25) - 3)


def gradient(n, d, x):
    spacings = d.one((), (0.5,), [d.one(2, ascending(d, size)) for size in x.shape])
    axis = None if len(spacings) > 1 else d.one(None, -1)
    return n.gradient(x, *spacings, axis=axis, edge_order=d.one(1, 2))


def trapezoid(n, d, x):
    axis = d.integer(-x.ndim, x.ndim)
    return n.trapezoid(x, d.one(None, ascending(d, x.shape[axis]), same(d, x, "f")), 0.5, axis)


def interp(n, d, x):
    size = d.one(0, 2, 9, 9)
    options = d.one({}, {"left": -7, "right": 7}, {"period": 100.5})
    return n.interp(x, ascending(d, size), d.either(d.values((size,), "ifc")), **options)


def polyfit(n, d):
    x, y = d.place(np.linspace(-1, 1, 14)), d.shaped(d.one((14,), (14, 3), (13,)), "i")
    options = d.one({}, {"w": np.arange(14) % 3}, {"cov": y.ndim == 1 and d.one(True, "unscaled")})
    return n.polyfit(x, y, d.one(0, 1, 2, -1), **options)


COMPOSITIONS = {
    "dot": lambda n, d: n.dot(*factors(d, lambda a: d.one((), a.shape[-1:], (*a.shape[-1:], 5)))),
    "inner": lambda n, d: n.inner(*factors(d, lambda a: d.one((), a.shape, (5, *a.shape[-1:])))),
    "vdot": lambda n, d: n.vdot(*factors(d, lambda a: d.one(a.shape, a.shape[::-1], (3,)))),
    "matvec": of(lambda n, d, x: n.matvec(x, d.shaped(d.one((), (3,)) + x.shape[1:])), 2),
    "vecmat": of(lambda n, d, x: n.vecmat(d.shaped(d.one((), (3,)) + x.shape[:1]), x), 2),
    **named("outer kron", lambda f, d, x: f(x, d.either(d.values(d.one((), (3,), (2, 5)))))),
    "cross": lambda n, d: n.cross(
        *[d.shaped(d.one((3,), (3, 3), (9, 3)), "ifc") for _ in "ab"], axisc=d.one(0, -1)
    ),
    "einsum": einsum,
    "einsum's diagonal": add_to_einsums_diagonal,
    "linalg.multi_dot": multi_dot,
    **named("atleast_1d atleast_2d", lambda f, d, x: f(x, *d.one([], [[1, 2]]))),
    **named("hstack vstack column_stack", lambda f, d, x: f([x, same(d, x), d.one(x, x.T)])),
    "block": block,
    "append": of(lambda n, d, x: n.append(x, same(d, x), d.one(None, d.axis(x)))),
    "insert": of(insert, 1, 2),
    "delete": of(delete, 1, 2),
    "resize": of(lambda n, d, x: n.resize(x, d.shape(1, 2))),
    **named("split array_split", lambda f, d, x: f(x, d.one(1, 2, 3, [1, 6, 4]), -1), 1, 2),
    **named("hsplit vsplit", lambda f, d, x: f(x, d.one(1, 2, [1, 6]))),
    "pad": of(pad, 1, 2),
    **named("flipud fliplr argwhere diag_indices_from", lambda f, d, x: f(x)),
    "rot90": of(lambda n, d, x: n.rot90(x, d.integer(-2, 5), d.one((0, 1), (1, 0))), 1, 2, 2, 2),
    "apply_along_axis": lambda n, d: n.apply_along_axis(
        d.one(n.sum, n.cumsum), d.one(0, -1), d.shaped(d.one((5,), (3, 5)))
    ),
    **named("diag diagflat", lambda f, d, x: f(x[:5, :5] if x.ndim == 2 else x, d.integer(-2, 3))),
    **named("tril_indices_from triu_indices_from", lambda f, d, x: f(x, d.integer(-2, 3))),
    "fill_diagonal": of(
        lambda n, d, x: after(x, n.fill_diagonal(x, d.one(1, d.shaped((3,), "b")), d.flag()))
    ),
    "ix_": lambda n, d: n.ix_(d.array(1, 1, 1, 2, kinds="bi"), *d.one([], [[]], [[4, 1]])),
    "unravel_index": of(
        lambda n, d, x: n.unravel_index(x + 9, d.one((4, 5), (2, 3, 4), 18), d.one("C", "F")),
        1,
        2,
        kinds="i",
    ),
    "ravel_multi_index": of(
        lambda n, d, x: n.ravel_multi_index((x + 9, 2), (d.one(19, 18), 3), order=d.one("C", "F")),
        kinds="i",
    ),
    "partition argpartition": of(partition, 1, 2, kinds="if"),
    "put_along_axis": of(put_along_axis, 1, 2),
    "extract": of(lambda n, d, x: n.extract(same(d, x), x)),
    "select": of(lambda n, d, x: n.select([x > 1, same(d, x, "b")], [x, 2], -1), kinds="if"),
    **named(
        "union1d intersect1d setdiff1d setxor1d",
        lambda f, d, x: f(x, d.either(d.values((9,), "if"))),
        kinds="if",
    ),
    **named(
        "isclose allclose",
        lambda f, d, x: f(x, d.one(x, d.beside(x, special=True)), 0.3, d.one(0, 0.4), d.flag()),
        special=True,
    ),
    "array_equal": of(
        lambda n, d, x: n.array_equal(x, d.one(x + 0, x.T, same(d, x), None)),
        special=True,
    ),
    "array_equal with NaN": of(lambda n, d, x: n.array_equal(x, x + 0, True), special=True),
    "array_equiv": of(lambda n, d, x: n.array_equiv(x * 0, d.beside(x) * d.one(0, 1))),
    **named("isposinf isneginf isreal iscomplex", lambda f, d, x: f(x), special=True),
    "real_if_close": of(lambda n, d, x: n.real_if_close(x * d.one(1, 1e-20))),
    "nan_to_num": of(
        lambda n, d, x: (n.nan_to_num(x, not x.ndim or d.flag(), 2, d.one(None, 9)), x),
        special=True,
    ),
    "angle": of(lambda n, d, x: n.angle(x, d.flag()), kinds="ifc"),
    "sinc": of(lambda n, d, x: n.sinc(x)),
    "ptp": of(lambda n, d, x: n.ptp(x, d.axes(x), keepdims=d.flag()), kinds="if", special=True),
    "average": lambda n, d: average(n, d, d.shaped(d.one((9,), (5, 9), (6, 6)))),
    "cov": cov,
    "corrcoef": lambda n, d: n.corrcoef(d.shaped(d.one((9,), (9, 13)), "ifc"), rowvar=d.flag()),
    **named(
        "nansum nanprod nanmean nanvar nanstd",
        with_nan(lambda f, d, x: f(x[:5], d.axis(x), keepdims=d.flag()), 1, 2, kinds="ifc"),
    ),
    **named(
        "nanmax nanmin nanargmax nanargmin median nanmedian",
        with_nan(lambda f, d, x: f(x, d.one(None, d.axis(x)), keepdims=d.flag()), 1, 2),
    ),
    **named("nancumsum nancumprod", with_nan(lambda f, d, x: f(x, d.axis(x)), 1, 2)),
    **named("quantile percentile nanquantile nanpercentile", with_nan(quantile, 1, 2)),
    "bincount": bincount,
    "histogram": of(histogram, kinds="if", special=True),
    "histogram_bin_edges": of(lambda n, d, x: n.histogram_bin_edges(x, 6), kinds="if"),
    "digitize": of(
        lambda n, d, x: n.digitize(x, d.one([-1, 0, 0, 2], [2, 0.5, -1], [0, 2, 1]), d.flag()),
        kinds="if",
        special=True,
    ),
    "gradient": lambda n, d: gradient(n, d, d.shaped(d.one((2,), (13,), (3, 9), (9, 14)), "ifc")),
    "trapezoid": of(trapezoid, 1, 2, kinds="ifc"),
    "ediff1d": of(lambda n, d, x: n.ediff1d(x, d.one(None, [1, 2]), d.one(None, 3)), kinds="ifc"),
    "interp": of(interp, kinds="if", special=True),
    **named(
        "convolve correlate",
        lambda f, d, x: f(x, d.either(d.values(d.shape(1))), d.one("full", "same", "valid")),
        1,
    ),
    "polyval": of(lambda n, d, x: n.polyval(d.either(d.values((d.integer(0, 4),), "ifc")), x)),
    "vander": of(lambda n, d, x: n.vander(x, d.integer(0, 4), d.flag()), 1, 1, 1, 2),
    "polyfit": polyfit,
}
