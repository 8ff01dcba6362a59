"""Partial differential equations: heat spreading through a plate, by explicit finite differences."""

import numpy as np


def make_data(seed=0, shape=(20, 24)):
    rng = np.random.default_rng(seed)
    return (20 + 5 * rng.random(shape),)


def heat_equation(initial, diffusivity=1.0, dx=0.1, steps=15):
    dt = 0.2 * dx**2 / diffusivity
    u = initial.copy()
    u[0, :] = 100.0
    u[-1, :] = 0.0
    for _ in range(steps):
        laplacian = (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        ) / dx**2
        u[1:-1, 1:-1] += diffusivity * dt * laplacian
        u[:, 0] = u[:, 1]  # The sides are insulated.
        u[:, -1] = u[:, -2]
    du_dy, du_dx = np.gradient(u, dx)
    flux = diffusivity * np.hypot(du_dx, du_dy)
    return u, flux.max(), u.sum() * dx**2
