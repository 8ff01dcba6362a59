"""Machine learning: Lloyd's algorithm for k-means clustering."""

import numpy as np


def make_data(seed=0, n=90, d=3):
    rng = np.random.default_rng(seed)
    centers = rng.normal(scale=4.0, size=(3, d))
    return (centers[rng.integers(3, size=n)] + rng.normal(size=(n, d)),)


def k_means(X, k=3, max_iterations=20):
    rng = np.random.default_rng(1)
    centers = X[rng.choice(len(X), size=k, replace=False)]
    for _ in range(max_iterations):
        distances = (X**2).sum(axis=1)[:, None] - 2 * X @ centers.T + (centers**2).sum(axis=1)
        labels = distances.argmin(axis=1)
        new_centers = np.array([X[labels == j].mean(axis=0) for j in range(k)])
        if np.allclose(new_centers, centers):
            break
        centers = new_centers
    inertia = np.sum((X - centers[labels]) ** 2)
    return centers, labels, np.bincount(labels, minlength=k), inertia
