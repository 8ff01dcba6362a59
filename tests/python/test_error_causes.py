"""An error's cause reaches the program on every route, as the exception that NumPy would raise."""

import pickle

import numpy as np
import pytest
import tblib.pickling_support

import tilewise as tw
from tilewise._graph.steps import submit
from tilewise.v1.indexing_pb2 import Take


@pytest.fixture(params=["shared memory", "gRPC"])
def session(request, small_block_pool):
    if request.param == "gRPC":
        request.getfixturevalue("as_if_remote")
    with tw.connect(small_block_pool.address) as connected:
        yield connected


@pytest.mark.parametrize("n", [6, 400], ids=["fetched", "downloaded"])
@pytest.mark.parametrize(
    "use",
    [
        lambda v: v.wait(),
        lambda v: v.numpy(),
        lambda v: (v @ v + 1).numpy(),
        lambda v: float(v.sum()),
        lambda v: v.persist("failed").numpy(),
    ],
    ids=["wait", "numpy", "later steps", "a sum", "a name"],
)
def test_from_the_ranks(session, n, use):
    _, v = session.eigh(session.full((n, n), np.nan))
    for _ in range(2):  # The second time, it has failed already.
        with pytest.raises(np.linalg.LinAlgError, match="NaN") as caught:
            use(v)
        assert isinstance(caught.value, tw.InvalidArgumentError)


def test_from_a_plan(session):
    for call in session.eigh, lambda a: session.plan(session.eigh, a):
        with pytest.raises(tw.LinAlgError, match="square") as caught:
            call(np.ones((2, 3)))
        tblib.pickling_support.install(caught.value)  # as Dask does
        assert isinstance(pickle.loads(pickle.dumps(caught.value)), np.linalg.LinAlgError)


def test_other_errors_have_none(session):
    with pytest.raises(tw.InvalidArgumentError) as caught:
        session.truncated_svd(np.ones((4, 3)), 1, power_iterations=1001)
    assert not isinstance(caught.value, np.linalg.LinAlgError | IndexError)


def test_an_index_that_only_the_ranks_see(session):
    """Indexing a handle would check the positions first, so this submits the step itself."""
    positions = session.upload([1.0, 7.0]).astype("int64")
    step = Take(rows={"indices": {"id": positions.wait()._node.stored.id}})
    taken = tw.Matrix(*submit(session._graph, step, a=session.ones((3, 3))._node))
    with pytest.raises(IndexError, match="7") as caught:
        taken.numpy()
    assert isinstance(caught.value, tw.InvalidArgumentError)
