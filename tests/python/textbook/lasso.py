"""Optimization: the lasso by accelerated proximal gradient descent (FISTA)."""

import numpy as np


def make_data(seed=0, m=40, n=16):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(m, n))
    x = np.zeros(n)
    x[rng.choice(n, size=4, replace=False)] = [3.0, -2.0, 1.5, 2.5]
    return A, A @ x + 0.05 * rng.normal(size=m)


def soft_threshold(x, amount):
    return np.sign(x) * np.maximum(np.abs(x) - amount, 0.0)


def lasso(A, b, strength=0.1, max_iterations=30):
    penalty = strength * np.linalg.norm(A.T @ b, np.inf)
    lipschitz = np.linalg.norm(A, 2) ** 2
    x = np.zeros(A.shape[1])
    z, t = x.copy(), 1.0
    for _ in range(max_iterations):
        gradient = A.T.dot(A.dot(z) - b)
        x_next = soft_threshold(z - gradient / lipschitz, penalty / lipschitz)
        t_next = (1 + np.sqrt(1 + 4 * t**2)) / 2
        z = x_next + (t - 1) / t_next * (x_next - x)
        converged = np.linalg.norm(x_next - x) < 1e-6
        x, t = x_next, t_next
        if converged:
            break
    objective = 0.5 * np.linalg.norm(A @ x - b) ** 2 + penalty * np.abs(x).sum()
    support = np.flatnonzero(x)
    debiased = np.linalg.pinv(A[:, support]) @ b
    return x, objective, support, debiased
