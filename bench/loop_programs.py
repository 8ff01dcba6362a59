"""Ordinary numerical programs. Each runs as it is on handles, NumPy's arrays and PyTorch's tensors.

`xp` is the module whose functions suit the operands.
"""

from typing import Any


def products(xp: Any, a: Any, b: Any, count: int) -> Any:
    for _ in range(count):
        c = a @ b
    return c


def conjugate_gradients(xp: Any, a: Any, b: Any, steps: int) -> float:
    x, r, p = 0 * b, b, b
    rs = r @ r
    for _ in range(steps):
        ap = a @ p
        alpha = rs / (p @ ap)
        x = x + alpha * p
        r = r - alpha * ap
        rs, previous = r @ r, rs
        p = r + (rs / previous) * p
    return float(x @ b)


def rbf_kernel(xp: Any, points: Any, gamma: float) -> Any:
    squares = (points**2).sum(axis=1)
    return xp.exp(-gamma * (squares[:, None] + squares[None, :] - 2 * (points @ points.T)))


def logistic_descent(xp: Any, x: Any, y: Any, steps: int) -> float:
    w = 0 * x[0]
    for _ in range(steps):
        z = x @ w
        w = w - x.T @ (1 / (1 + xp.exp(-z)) - y) / len(y)
        loss = float((xp.log(1 + xp.exp(z)) - y * z).mean())
    return loss


def power_iterations(xp: Any, a: Any, x: Any, steps: int) -> float:
    for _ in range(steps):
        y = a @ x
        x = y / xp.sqrt(y @ y)
    return float(x @ (a @ x))


def eight_operators(xp: Any, a: Any, b: Any) -> float:
    return float(((a - b) * (a + b) / (b * b + 1) + 2 * a).sum())


def chain(xp: Any, a: Any, x: Any, steps: int) -> float:
    """Products, which do not fuse, so each is a step."""
    start = x
    for _ in range(steps):
        x = a @ x
    return float(x @ start)


def waits(xp: Any, x: Any, count: int) -> float:
    return sum(float(x @ x) for _ in range(count))
