"""Chemistry: a self-consistent field for the pi electrons of a polyene (Pariser-Parr-Pople)."""

import numpy as np


def make_data(seed=0, atoms=10):
    rng = np.random.default_rng(seed)
    positions = np.cumsum(rng.uniform(1.34, 1.46, size=atoms))
    r = np.abs(positions[:, None] - positions)
    bonded = np.eye(atoms, k=1) + np.eye(atoms, k=-1)
    repulsion = 11.13 / np.sqrt(1 + 0.6 * r**2)
    core = -2.4 * np.exp(1.4 - r) * bonded - np.diag(repulsion.sum(axis=1) - 11.13)
    return core, np.eye(atoms) + 0.05 * bonded, repulsion


def hartree_fock(core, overlap, repulsion, tolerance=1e-6, max_iterations=30):
    occupied = core.shape[0] // 2
    s, U = np.linalg.eigh(overlap)
    X = U @ np.diag(s**-0.5) @ U.T
    P = np.identity(len(core))
    energy = 0.0
    for _ in range(max_iterations):
        F = core + np.diag(repulsion.dot(P.diagonal())) - 0.5 * P * repulsion
        levels, C = np.linalg.eigh(X.T @ F @ X)
        C = X @ C[:, :occupied]
        P = 2 * C @ C.T
        previous, energy = energy, 0.5 * np.trace(P @ (core + F))
        if abs(energy - previous) < tolerance:
            break
    charges = 1 - np.diag(P @ overlap)
    return energy, levels[occupied] - levels[occupied - 1], charges, np.diag(P, 1)
