"""The results of one step belong together, even when a fault makes it run again."""

import numpy as np
import pytest

import tilewise as tw
from service import eventually

RANDOM = np.random.default_rng(0)
# Any basis holds its singular vectors, so rounding decides which a pool finds.
ORTHOGONAL = np.linalg.qr(RANDOM.standard_normal((300, 300)))[0]
LOW_RANK = RANDOM.standard_normal((900, 20)) @ RANDOM.standard_normal((20, 120))


def split_svd(session):
    u, values, vh = session.svd(ORTHOGONAL)
    return ORTHOGONAL, u.numpy() * values.numpy(), vh


def split_qr(session):
    factors = session.qr(LOW_RANK)
    return LOW_RANK, factors.q().numpy(), factors.r


def start_differently(service):
    service.start(ranks=3, block=16)


@pytest.mark.parametrize("split", [split_svd, split_qr])
def test_another_pool_never_completes_them_with_its_own(service, split):
    service.start()
    with tw.connect(service.address) as session:
        matrix, left, right = split(session)
        service.lose_pool()
        np.testing.assert_allclose(left @ right.numpy(), matrix, rtol=0, atol=1e-11)
        start_differently(service)
        try:
            np.testing.assert_allclose(left @ right.numpy(), matrix, rtol=0, atol=1e-11)
        except tw.DataLossError as error:
            refusal = str(error)
        else:
            return  # they were saved in time, or this pool finds the same
        assert "not unique" in refusal
        service.start()
        np.testing.assert_allclose(left @ right.numpy(), matrix, rtol=0, atol=1e-11)


def test_a_clean_stop_saves_them(service):
    service.start()
    with tw.connect(service.address) as session:
        matrix, left, right = split_svd(session)
        service.close()
        start_differently(service)
        np.testing.assert_allclose(left @ right.numpy(), matrix, rtol=0, atol=1e-11)


def test_those_that_last_are_saved(service):
    service.start()
    with tw.connect(service.address) as session:
        ones = session.ones((50, 50))
        q = session.qr(ones).q()
        eventually(lambda: service.files() == {q._node.stored.id})


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_unique_factors_are_found_again_on_another_grid(service, dtype):
    service.start()
    real, imag = np.random.default_rng(1).standard_normal((2, 900, 120))
    tall = (real + 1j * imag if dtype == "complex128" else real).astype(dtype)
    with tw.connect(service.address) as session:
        factors = [session.qr(a) for a in (tall, tall.T, tall[:1, :1])]
        triangles = [one.r.numpy() for one in factors]
        service.start(ranks=3)
        for a, one, r in zip((tall, tall.T, tall[:1, :1]), factors, triangles, strict=True):
            np.testing.assert_allclose(one.q().numpy() @ r, a, atol=500 * np.finfo(dtype).eps)
