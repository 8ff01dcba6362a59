"""Sizes that overflow 32 bits. They need 18 GB on the device, so they run only on request."""

import os

import numpy as np
import pytest

import tilewise as tw


@pytest.mark.skipif(not os.environ.get("TILEWISE_TEST_LARGE"), reason="set TILEWISE_TEST_LARGE=1")
def test_a_local_block_of_more_than_2_to_the_31_elements():
    n = 46_400
    assert n * n > 2**31
    rng = np.random.default_rng(0)
    # Small integers keep every float32 sum exact.
    u, v, x = (rng.integers(-2, 3, size).astype(np.float32) for size in ((n, 2), (2, n), (n, 3)))
    with tw.local(ranks=1, device=os.environ.get("TILEWISE_TEST_DEVICE", "cpu")) as pool:
        a = pool.multiply(u, v)
        np.testing.assert_array_equal(a[-70:, -50:].numpy(), u[-70:] @ v[:, -50:])
        np.testing.assert_array_equal((a @ x).numpy(), u @ (v @ x))
        doubled = pool.multiply(v.T, u.T, beta=1, c=a.T)
        np.testing.assert_array_equal((doubled @ x).numpy(), 2 * v.T @ (u.T @ x))
