"""Structural engineering: a plane truss by the direct stiffness method."""

import numpy as np


def make_data(seed=0):
    rng = np.random.default_rng(seed)
    nodes = np.array([[0.0, 0.0], [4.0, 0.0], [8.0, 0.0], [2.0, 3.0], [6.0, 3.0]])
    bars = np.array([[0, 1], [1, 2], [0, 3], [3, 1], [1, 4], [4, 2], [3, 4]])
    loads = np.zeros(nodes.size)
    loads[[3, 7, 9]] = -rng.uniform(5e3, 2e4, size=3)
    return nodes, bars, loads, np.array([0, 1, 5])


def truss(nodes, bars, loads, fixed, axial_stiffness=2e8):
    spans = nodes[bars[:, 1]] - nodes[bars[:, 0]]
    lengths = np.linalg.norm(spans, axis=1)
    directions = spans / lengths[:, None]

    K = np.zeros((nodes.size, nodes.size))
    for (i, j), direction, length in zip(bars, directions, lengths, strict=True):
        k = axial_stiffness / length * np.outer(direction, direction)
        dofs = [2 * i, 2 * i + 1, 2 * j, 2 * j + 1]
        K[np.ix_(dofs, dofs)] += np.block([[k, -k], [-k, k]])

    free = np.setdiff1d(np.arange(nodes.size), fixed)
    u = np.zeros_like(loads)
    u[free] = np.linalg.solve(K[np.ix_(free, free)], loads[free])
    reactions = (K @ u - loads)[fixed]
    moved = u.reshape(-1, 2)
    stretch = np.sum((moved[bars[:, 1]] - moved[bars[:, 0]]) * directions, axis=1)
    return moved, reactions, axial_stiffness * stretch / lengths
