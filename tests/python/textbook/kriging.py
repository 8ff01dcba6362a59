"""Geoscience: rainfall between gauges by kriging, after filling gaps and removing a trend."""

import numpy as np


def make_data(seed=0, gauges=25, years=8):
    rng = np.random.default_rng(seed)
    km = np.sort(rng.uniform(0, 100, size=gauges))
    rainfall = 600 + 2 * km + 80 * np.sin(km / 9) + 15 * rng.normal(size=(years, gauges))
    rainfall[rng.random(rainfall.shape) < 0.1] = np.nan
    return km, rainfall


def covariance(a, b, sill, reach):
    return sill * np.exp(-0.5 * (np.subtract.outer(a, b) / reach) ** 2)


def kriging(km, rainfall, reach=10.0):
    normal = np.nanmean(rainfall, axis=0)
    noise = np.nanvar(rainfall, axis=0, ddof=1) / np.sum(~np.isnan(rainfall), axis=0)
    trend = np.polyfit(km, normal, 1)
    anomaly = normal - np.polyval(trend, km)
    sill = anomaly.var()

    grid = np.linspace(km.min(), km.max(), 40)
    L = np.linalg.cholesky(covariance(km, km, sill, reach) + np.diag(noise))
    V = np.linalg.solve(L, covariance(km, grid, sill, reach))
    estimate = np.polyval(trend, grid) + V.T @ np.linalg.solve(L, anomaly)
    uncertainty = np.sqrt(sill - np.sum(V**2, axis=0))
    gap_to_linear = np.median(np.abs(estimate - np.interp(grid, km, normal)))
    return estimate, uncertainty, gap_to_linear, np.average(estimate, weights=uncertainty**-2)
