"""Finance: the minimum-variance portfolio, its value at risk and its worst drawdown."""

import numpy as np


def make_data(seed=0, days=120, assets=5):
    rng = np.random.default_rng(seed)
    moves = 0.01 * rng.normal(size=(days, 1)) + 0.015 * rng.normal(size=(days, assets))
    return (100 * np.exp(np.cumsum(0.0004 + moves, axis=0)),)


def portfolio(prices):
    returns = np.diff(np.log(prices), axis=0)
    covariance = np.cov(returns, rowvar=False) * 252
    weights = np.linalg.solve(covariance, np.ones(prices.shape[1]))
    weights /= weights.sum()
    volatility = np.sqrt(weights @ covariance @ weights)

    daily = returns @ weights
    sharpe = np.sqrt(252) * daily.mean() / daily.std(ddof=1)
    value_at_risk = -np.quantile(daily, 0.05)
    shortfall = -daily[daily <= -value_at_risk].mean()
    wealth = np.cumprod(1 + daily)
    drawdown = np.max(1 - wealth / np.maximum.accumulate(wealth))
    return weights, volatility, sharpe, value_at_risk, shortfall, drawdown, np.corrcoef(returns.T)
