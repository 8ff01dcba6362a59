"""Physics: bound states of a particle in a one-dimensional potential, and a wave packet in it."""

import numpy as np


def make_data(seed=0, n=48):
    rng = np.random.default_rng(seed)
    x = np.linspace(-5, 5, n)
    return x, 0.5 * x**2 + rng.uniform(0.01, 0.05) * x**4


def quantum_well(x, potential, states=4, time=0.7):
    n = x.size
    dx = x[1] - x[0]
    laplacian = (np.eye(n, k=1) - 2 * np.eye(n) + np.eye(n, k=-1)) / dx**2
    H = -0.5 * laplacian + np.diag(potential)
    energies, psi = np.linalg.eigh(H)
    density = np.abs(psi[:, :states]) ** 2
    density /= np.trapezoid(density, x, axis=0)
    spread = np.sqrt(np.trapezoid(x[:, np.newaxis] ** 2 * density, x, axis=0))

    packet = np.exp(-((x - 1) ** 2) + 0.5j * x)
    packet /= np.linalg.norm(packet)
    evolved = psi @ (np.exp(-1j * energies * time) * (psi.conj().T @ packet))
    position = np.vdot(evolved, x * evolved).real
    return energies[:states], density, spread, position
