"""Seeded programs that chain every operation, on views in every layout, agree with NumPy.

A program is submitted whole. Each step is then checked against NumPy on that step's own operands,
so that errors do not pile up and the tolerance stays tight.
"""

import operator
import os

import numpy as np
import pytest
import scipy.linalg

import tilewise as tw

SIZES = [1, 2, 5, 8, 13, 21]
LAYOUTS = ["grid", "tall", "wide", "replicated"]


class Program:
    def __init__(self, session, dtype, seed):
        self.s, self.dtype, self.rng = session, dtype, np.random.default_rng(seed)
        self.results, self.checks = [], []

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def size(self):
        return self.pick(SIZES)

    def fresh(self, rows, cols):
        values = self.rng.uniform(-1, 1, (rows, cols, 2)) @ [1, 1j]
        values = values if self.dtype.kind == "c" else values.real
        return self.s.upload(values.astype(self.dtype), layout=self.pick(LAYOUTS))

    def operand(self, rows=None, cols=None):
        """A window of an earlier result or of an upload, as it is, transposed or adjoint."""
        rows, cols = rows or self.size(), cols or self.size()
        transposes = self.pick([False, True])
        turn = operator.attrgetter(self.pick("TH")) if transposes else lambda m: m
        fits = [m for m in map(turn, self.results) if m.shape[0] >= rows and m.shape[1] >= cols]
        if fits and self.rng.random() < 0.7:
            source = self.pick(fits)
        else:
            margin = self.pick([0, 0, 6])
            shape = rows + margin, cols + margin
            source = turn(self.fresh(*(shape[::-1] if transposes else shape)))
        i, j = (
            self.rng.integers(have - want + 1)
            for have, want in zip(source.shape, (rows, cols), strict=True)
        )
        return source[i : i + rows, j : j + cols]

    def partner(self, a):
        """Something that broadcasts with `a`."""
        rows, cols = a.shape
        b = self.operand(*self.pick([(rows, cols), (rows, cols), (1, cols), (rows, 1), (1, 1)]))
        return b[0] if b.shape[0] == 1 and self.rng.random() < 0.5 else b

    def dominant(self, a):
        """Its diagonal outweighs the rest."""
        return self.step(
            lambda a: self.s.combine(a / (a.norm() + 1), gamma=2),
            lambda a: a / (np.linalg.norm(a) + 1) + 2 * np.eye(*a.shape),
            a,
        )

    def step(self, ours, numpy, *operands, scale=None):
        """Errors are relative to the result's size, or else to `scale` of the operands."""
        result = ours(*operands)
        self.checks.append((result, numpy, operands, scale))
        if result.ndim == 2 and result.size and result.dtype == self.dtype:
            self.results.append(result / (result.norm("max") + 1))
        return result

    def check(self):
        for position, (result, numpy, operands, scale) in enumerate(self.checks):
            inputs = [x.numpy().astype(np.result_type(x.dtype, float)) for x in operands]
            expected = numpy(*inputs)
            where = f"step {position}: {getattr(numpy, '__code__', numpy)}"
            assert result.shape == np.shape(expected), where
            assert np.finfo(result.dtype).eps == np.finfo(self.dtype).eps, where
            assert (result.dtype.kind == "c") == np.iscomplexobj(expected), where
            size = scale(*inputs) if scale else np.abs(expected).max(initial=0)
            error = np.abs(result.numpy() - expected).max(initial=0)
            assert error <= 100 * np.finfo(self.dtype).eps * size, where


def _product_of_norms(*arrays):
    return np.prod([np.linalg.norm(array) for array in arrays])


def _sum_of_sizes(*arrays):
    return 1 + sum(np.abs(array).sum() for array in arrays)


def create(p):
    rows, cols = p.size(), p.size()
    p.step(lambda: p.s.zeros((rows, cols), dtype=p.dtype), lambda: np.zeros((rows, cols), p.dtype))
    p.step(lambda: p.s.eye(rows, cols, dtype=p.dtype), lambda: np.eye(rows, cols, dtype=p.dtype))
    p.step(p.s.diag, np.diag, p.operand()[0])
    larger = p.s.random((30, 30), seed=rows, dtype=p.dtype, layout=p.pick(LAYOUTS))
    p.step(
        lambda _: p.s.random((rows, cols), seed=rows, dtype=p.dtype, layout=p.pick(LAYOUTS)),
        lambda larger: larger[:rows, :cols],
        larger,
        scale=lambda _: 0,
    )


def arithmetic(p):
    for sign in (operator.add, operator.sub, operator.mul):
        a = p.operand()
        p.step(sign, sign, *p.pick([(a, b := p.partner(a)), (b, a)]), scale=_sum_of_sizes)

    def quotient(a, b):
        return (1 - 3 * a) / (b + 2)

    p.step(quotient, quotient, a, p.partner(a), scale=_sum_of_sizes)
    p.step(
        lambda a, b: p.s.combine(a, b, alpha=0.5, beta=-2, gamma=3),
        lambda a, b: 0.5 * a - 2 * b + 3 * np.eye(*a.shape),
        a,
        p.partner(a),
        scale=_sum_of_sizes,
    )


def maps(p):
    for same in (abs, lambda a: a.real + 0, lambda a: a.imag + 0, lambda a: -a.conj()):
        p.step(same, same, p.operand())
    p.step(tw.Matrix.exp, np.exp, p.operand())
    p.step(tw.Matrix.logistic, lambda a: 1 / (1 + np.exp(-a)), p.operand())
    p.step(tw.Matrix.sqrt, np.sqrt, p.operand() + 3)
    p.step(tw.Matrix.log, np.log, p.operand() + 3)


def rearrange(p):
    k, axis = p.pick([-7, -1, 0, 0, 2, 30]), p.pick([0, 1])
    p.step(lambda a: a.triu(k), lambda a: np.triu(a, k), p.operand())
    p.step(lambda a: a.tril(k), lambda a: np.tril(a, k), p.operand())
    p.step(lambda a: a.diagonal(k), lambda a: a.diagonal(k), p.operand())
    shared = {("cols", "rows")[axis]: p.size()}
    parts = [p.operand(**shared) for _ in range(3)]
    p.step(lambda *x: p.s.concatenate(x, axis=axis), lambda *x: np.concatenate(x, axis), *parts)


def reduce(p):
    axis, order = p.pick([None, 0, 1]), p.pick(["fro", 1, np.inf])
    for same in (lambda a: a.sum(axis), lambda a: a.mean(axis), lambda a: a.trace()):
        p.step(same, same, p.operand(), scale=_sum_of_sizes)
    p.step(lambda a: a.norm(order), lambda a: np.linalg.norm(a, order), p.operand())
    p.step(lambda a: a.norm("max"), lambda a: np.abs(a).max(), p.operand())
    p.step(p.s.vdot, np.vdot, a := p.operand(), p.operand(*a.shape), scale=_product_of_norms)


def products(p):
    a, verify = p.operand(), p.pick([False, True])
    b = p.operand(rows=a.shape[1])
    p.step(lambda a, b: p.s.multiply(a, b, verify=verify), np.matmul, a, b, scale=_product_of_norms)
    for gram in (lambda a: a.conj().T @ a, lambda a: a @ a.T):
        p.step(gram, gram, p.operand(), scale=lambda a: _product_of_norms(a, a))
    p.step(
        lambda t, b: p.s.multiply_triangular(t, b),
        lambda t, b: (np.triu(t) if np.triu(t, 1).any() else t) @ b,
        p.operand(len(b), len(b)),
        b,
        scale=_product_of_norms,
    )


def solvers(p):
    n, options = p.size(), {"verify": p.pick([False, True])}
    a, b = p.dominant(p.operand(n, n)), p.operand(rows=n)
    gram = a.H @ a
    rolled = p.s.concatenate([a[n // 2 :], a[: n // 2]])  # so that LU must pivot
    p.step(lambda g: p.s.cholesky(g, **options), np.linalg.cholesky, gram)
    p.step(lambda a, b: p.s.solve(a, b, **options), np.linalg.solve, rolled, b)
    p.step(
        lambda g, b: p.s.solve(g, b, positive_definite=True, **options), np.linalg.solve, gram, b
    )
    p.step(
        lambda a, b: p.s.solve_triangular(a, b, **options),
        lambda a, b: scipy.linalg.solve_triangular(a, b, lower=not np.triu(a, 1).any()),
        a,
        b,
    )
    p.step(
        lambda a, b: p.s.lstsq(a, b, **options).x,
        lambda a, b: np.linalg.lstsq(a, b)[0],
        p.dominant(p.operand(rows=n)),
        b,
        scale=lambda _, b: np.linalg.norm(b),
    )


def decompositions(p):
    def through_qr(a):
        factors = p.s.qr(a, verify=True)
        return factors.q() @ factors.r

    def rebuilt(u, s, vh):
        return u * s @ vh

    p.step(through_qr, np.copy, p.operand(), scale=np.linalg.norm)
    p.step(lambda a: p.s.svd(a, compute_uv=False), np.linalg.svdvals, p.operand())
    p.step(lambda a: rebuilt(*p.s.svd(a)), np.copy, p.operand(), scale=np.linalg.norm)
    low_rank = p.operand(21, 2) @ p.operand(2, 13)
    p.step(lambda a: rebuilt(*p.s.truncated_svd(a, 2)), np.copy, low_rank, scale=np.linalg.norm)


FAMILIES = [create, arithmetic, maps, rearrange, reduce, products, solvers, decompositions]


@pytest.fixture(
    scope="module",
    params=[(1, 1), (2, 1), (1, 3), (2, 2), (5, 1), (2, 3)],
    ids=lambda grid: f"{grid[0]}x{grid[1]}",
)
def pool(request, start_pool):
    with start_pool(grid=request.param, block_size=4) as session:
        yield session


def test_a_program_agrees_with_numpy(pool, dtype):
    seed = [int(os.environ.get("TILEWISE_TEST_SEED", "0")), len(pool.status().ranks), dtype.num]
    program = Program(pool, dtype, seed)
    for family in program.rng.permutation(FAMILIES):
        family(program)
    program.check()
