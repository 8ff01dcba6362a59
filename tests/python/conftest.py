"""Pools that the tests share. TILEWISE_TEST_DEVICE and TILEWISE_TEST_COMM choose their kind.

TILEWISE_TEST_GRID, such as 1x2, replaces the grids of the pools with small blocks.
"""

import gc
import os
import signal
import time

import numpy as np
import pytest

import tilewise as tw

_GRID = tuple(map(int, grid.split("x"))) if (grid := os.environ.get("TILEWISE_TEST_GRID")) else None


def _start_pool(**options):
    return tw.local(
        device=os.environ.get("TILEWISE_TEST_DEVICE", "cpu"),
        communicator=os.environ.get("TILEWISE_TEST_COMM") or None,
        **{"threads": 1, "memory_limit": 1 << 30, **options},
    )


@pytest.fixture(scope="session")
def start_pool():
    """`tw.local`, on the device under test."""
    return _start_pool


@pytest.fixture(scope="session")
def small_block_pool():
    with _start_pool(grid=_GRID or (2, 2), block_size=4) as pool:
        yield pool


@pytest.fixture(scope="session")
def data_root(tmp_path_factory):
    return tmp_path_factory.mktemp("data-root")


@pytest.fixture(scope="session")
def bulk_pool(data_root):
    with _start_pool(ranks=2, data_root=data_root) as pool:
        yield pool


def _session_on(pool):
    with tw.connect(pool.address) as session:
        yield session
    for name in pool.matrices():
        pool.delete(name)


@pytest.fixture
def s(small_block_pool):
    """A session on 2×2 ranks with blocks of 4: with `layout=`, small matrices are distributed."""
    yield from _session_on(small_block_pool)


@pytest.fixture
def bulk(bulk_pool):
    """A session on two ranks with the default block size and a data root, for megabytes."""
    yield from _session_on(bulk_pool)


@pytest.fixture(
    scope="session",
    params=[_GRID] if _GRID else [(1, 1), (1, 2), (2, 1), (1, 3), (2, 2), (2, 3), (3, 2)],
    ids=lambda grid: f"{grid[0]}x{grid[1]}",
)
def each_grid(request):
    """A session on each process grid in turn, with blocks of 4."""
    with _start_pool(grid=request.param, block_size=4) as pool:
        yield pool


@pytest.fixture
def as_if_remote(monkeypatch):
    """Sessions that start from now on use only gRPC."""
    monkeypatch.setenv("TILEWISE_SHARED_MEMORY", "0")


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture
def random():
    """Makes seeded normal arrays: `random((3, 4), dtype)`."""
    generator = np.random.default_rng(7410)

    def make(shape, dtype=np.float64):
        values = generator.standard_normal(shape)
        if np.dtype(dtype).kind == "c":
            values = values + 1j * generator.standard_normal(shape)
        return values.astype(dtype)

    return make


@pytest.fixture(scope="session")
def assert_close():
    """Checks a handle's shape, type and values against NumPy's, to rounding. NaN never passes."""

    def check(handle, expected, ulps=200):
        expected = np.asarray(expected)
        assert (handle.shape, handle.dtype) == (expected.shape, expected.dtype)
        tolerance = ulps * np.finfo(expected.dtype).eps * np.abs(expected).max(initial=0)
        np.testing.assert_allclose(
            handle.numpy(), expected, rtol=0, atol=tolerance, equal_nan=False, strict=True
        )

    return check


@pytest.fixture
def interruptible():
    """A shell starts background commands with SIGINT ignored, and Python drops a
    KeyboardInterrupt that arrives while the garbage collector runs a callback."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()
    yield
    gc.enable()
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(scope="session")
def eventually():
    """Waits until a condition holds."""

    def wait(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.02)

    return wait
