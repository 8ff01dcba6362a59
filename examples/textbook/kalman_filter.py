"""Control: a Kalman filter that tracks a target moving in the plane."""

import numpy as np


def make_data(seed=0, steps=12):
    rng = np.random.default_rng(seed)
    F = np.kron(np.eye(2), [[1.0, 0.1], [0.0, 1.0]])
    H = np.kron(np.eye(2), [[1.0, 0.0]])
    track = np.outer(0.1 * np.arange(steps), [1.0, -0.5])
    return F, H, 0.01 * np.eye(4), 0.04 * np.eye(2), track + 0.2 * rng.normal(size=(steps, 2))


def kalman_filter(F, H, Q, R, measurements):
    n = F.shape[0]
    observability = np.vstack([H @ np.linalg.matrix_power(F, k) for k in range(n)])
    if np.linalg.matrix_rank(observability) < n:
        raise ValueError("the system is not observable")

    x, P = np.zeros(n), np.eye(n)
    estimates = np.zeros((len(measurements), n))
    log_likelihood = 0.0
    for t, z in enumerate(measurements):
        x = F @ x
        P = F @ P @ F.T + Q
        innovation = z - H @ x
        S = H @ P @ H.T + R
        K = P @ H.T @ np.linalg.inv(S)
        x = x + K @ innovation
        P = (np.eye(n) - K @ H) @ P
        estimates[t] = x
        _, logdet = np.linalg.slogdet(2 * np.pi * S)
        log_likelihood -= 0.5 * (logdet + innovation @ np.linalg.solve(S, innovation))
    return estimates, P, log_likelihood
