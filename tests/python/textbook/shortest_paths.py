"""Graphs: Floyd-Warshall shortest paths, closeness, triangles and PageRank."""

import numpy as np


def make_data(seed=0, n=14):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.uniform(1, 9, size=(n, n)) * (rng.random((n, n)) < 0.3), 2)
    weights += np.diag(rng.uniform(1, 9, size=n - 1), 1)
    return (weights + weights.T,)


def shortest_paths(weights, damping=0.85):
    n = weights.shape[0]
    distance = np.where(weights > 0, weights, np.inf)
    np.fill_diagonal(distance, 0)
    for k in range(n):
        distance = np.minimum(distance, distance[:, k, None] + distance[k, :])
    closeness = (n - 1) / distance.sum(axis=1)
    farthest = np.unravel_index(np.argmax(np.triu(distance)), distance.shape)

    adjacency = (weights > 0).astype(float)
    triangles = int(round(np.trace(np.linalg.matrix_power(adjacency, 3)) / 6))
    transition = adjacency / adjacency.sum(axis=1, keepdims=True)
    rank = np.linalg.solve(np.eye(n) - damping * transition.T, np.full(n, (1 - damping) / n))
    return distance, closeness, farthest, triangles, np.argsort(rank)[::-1][:3]
