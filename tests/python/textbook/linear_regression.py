"""Statistics: ordinary least squares with standard errors and diagnostics."""

import numpy as np


def make_data(seed=0, n=60, p=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = 1.5 + X @ rng.normal(size=p) + 0.3 * rng.normal(size=n)
    return X, y


def linear_regression(X, y):
    n = len(y)
    A = np.column_stack([np.ones(n), X])
    beta, _, rank, _ = np.linalg.lstsq(A, y, rcond=None)
    residuals = y - A @ beta
    sigma2 = residuals @ residuals / (n - rank)
    gram_inverse = np.linalg.inv(A.T @ A)
    standard_errors = np.sqrt(sigma2 * np.diag(gram_inverse))
    r_squared = 1 - np.sum(residuals**2) / np.sum((y - y.mean()) ** 2)
    leverage = np.einsum("ij,ij->i", A @ gram_inverse, A)
    durbin_watson = np.sum(np.diff(residuals) ** 2) / np.sum(residuals**2)
    quartiles = np.percentile(residuals, [25, 50, 75])
    return beta, beta / standard_errors, r_squared, leverage, durbin_watson, quartiles
