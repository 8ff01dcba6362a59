"""Plans for pools that do not exist, and matrices that are larger than the device's memory."""

import json
import math
import subprocess

import numpy as np
import pytest

import tilewise as tw

SHAPES = {
    "square": (65536, 65536, 65536),
    "tall": (1 << 22, 8192, 8192),
    "wide": (8192, 1 << 22, 8192),
    "deep": (8192, 8192, 1 << 22),
}


def zeros(*shape):
    return np.broadcast_to(0.0, shape)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ranks", [16, 48, 256, 1000, 4096])
@pytest.mark.parametrize("slack", [4, 64])
def test_planned_traffic_is_near_the_lower_bound(bulk, shape, ranks, slack):
    m, n, k = SHAPES[shape]
    memory = slack * (m * k + k * n + m * n) // ranks
    pool = tw.PoolModel(ranks=ranks, memory_limit_bytes=8 * memory, block_size=256)
    pool.rates.MergeFrom(type(pool.rates)(flops_per_second=50e9, bytes_per_second=2e9))
    plan = bulk.plan_on(pool, bulk.multiply, zeros(m, k), zeros(k, n), precision="native")
    share = m * n * k / ranks
    assert plan.received_bytes_per_rank / 8 <= 2 * max(
        2 * share / math.sqrt(memory), 3 * share ** (2 / 3)
    )
    assert plan.predicted_seconds >= 2 * share / 50e9
    assert bulk.status().matrices == 0


def test_planned_bytes_are_the_counted_ones(each_grid, random):
    for layouts in [("grid", "grid"), ("tall", "wide"), ("wide", "replicated")]:
        a, b = (each_grid.upload(random((37, 37)), layout=layout) for layout in layouts)
        plan = each_grid.plan(each_grid.multiply, a.T, b, 1, 2, a, layout="grid")
        report = each_grid.multiply(a.T, b, 1, 2, a, layout="grid").report
        assert report.bytes_moved == plan.bytes_moved


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"ranks": 70000}, "ranks is 70000"),
        ({"device": "tpu"}, "cpu, cuda, hip or sycl"),
        ({"rates": {"flops_per_second": math.nan}}, "flop rate is nan"),
    ],
)
def test_an_impossible_model_is_refused(bulk, model, cause):
    with pytest.raises(tw.InvalidArgumentError, match=cause):
        bulk.plan_on(tw.PoolModel(**model), bulk.multiply, np.eye(2), np.eye(2))


def test_the_command_line_plans_from_shapes():
    command = ["tilewise", "plan", "multiply", "200000x100000", "100000x300000:complex128"]
    command += ["--ranks=1024", "--device=cuda", "--precision=emulated", "--json"]
    (plan,) = json.loads(subprocess.check_output(command))["steps"]
    assert math.prod(plan["grid"]) * plan["grid_layers"] == 1024
    assert (plan["flops"], plan["precision"]) == (8 * 6e15, "emulated")
    assert 0 < plan["received_bytes_per_rank"] <= plan["bytes_moved"]
    assert 0.1 < plan["predicted_seconds"] < 10
    assert plan["peak_device_bytes_per_rank"] > plan["output_bytes_per_rank"] > 0


@pytest.mark.parametrize("ranks", [1, 2])
def test_matrices_overflow_into_host_memory(start_pool, random, assert_close, ranks):
    limit, n = 4 << 20, round(700 * math.sqrt(ranks))
    x, y = random((n, n)), random((n, n))
    with start_pool(
        ranks=ranks, block_size=32, memory_limit=limit, host_memory_limit=64 << 20
    ) as s:
        a, b = s.upload(x), s.upload(y)
        assert s.plan(s.multiply, a, b).streamed
        product = s.multiply(a, b.T, 2, -1, a, verify=True)
        assert_close(product, 2 * x @ y.T - x)
        assert product.report.peak_memory_bytes <= limit
        assert_close(product - a, 2 * x @ y.T - 2 * x)
        assert_close(
            s.multiply(a[:99, :99], b[:99, :99], reproducible=True), x[:99, :99] @ y[:99, :99]
        )
        factors = s.qr(x[:, :32])
        assert_close(factors.apply(factors.apply(b), adjoint=True), y)
        with pytest.raises(tw.OutOfMemoryError, match="on the device"):
            s.qr(a)
        with pytest.raises(tw.OutOfMemoryError, match="per rank"):
            s.zeros((6000, 6000))
        np.testing.assert_array_equal(a.numpy(), x)


def test_the_ranks_measure_the_rate_of_each_kind_of_product(bulk):
    pool = bulk.status()
    rates = pool.rates
    assert rates.single_flops_per_second not in (0, 2 * rates.flops_per_second)  # the guess
    assert (rates.integer_ops_per_second > 0) == (pool.ranks[0].device != "cpu")
