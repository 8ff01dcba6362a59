"""Which operations share a step, and that sharing one changes no element."""

import numpy as np
import pytest

import tilewise as tw
from tilewise._graph import graph
from tilewise.v1.batch_pb2 import RunBatchesRequest

equal = np.testing.assert_array_equal


@pytest.fixture
def steps(s, monkeypatch):
    """Waits for its arguments, and returns the steps since its last call. No timer cuts a batch."""
    monkeypatch.setattr(s._graph._sender, "exchange", _only_when_asked(s._graph._sender.exchange))
    monkeypatch.setattr(graph, "_FIRST_BATCH_OPERATIONS", 256)
    s._graph._limit = 256
    sent, receive = {}, s._client.batches.receive

    def note(request, patient):
        batch = RunBatchesRequest.FromString(request).batch
        sent[batch.request_id] = batch.steps
        return receive(request, patient)

    monkeypatch.setattr(s._client.batches, "receive", note)

    def take(*handles):
        for handle in handles:
            handle.wait()
        taken = [step for batch in sent.values() for step in batch]
        sent.clear()
        return taken

    return take


def _only_when_asked(exchange):
    return lambda fetch, patient: exchange(fetch, patient) if patient else None


def kinds(steps):
    return [step.WhichOneof("operation") for step in steps]


def kept(steps):
    return [step.outputs[0].keep for step in steps]


def test_a_chain_and_its_reduction_are_one_step(s, steps, random, assert_close):
    A, b = random((9, 14)), random(14)
    a, row = s.upload(A, layout="grid"), s.upload(b)

    def program(a, row):
        return np.exp(-((a - row) ** 2) / (a * a + 1)).sum(axis=0)

    result = program(a, row)
    (step,) = steps(result)
    assert len(step.evaluate.operands) == 2
    assert_close(result, program(A, b))
    for result in (a[0] + 1) @ (row * 2), (a - 1).norm(), s.vdot(a * 1j, a + 1), (a > 0).mean():
        assert result.shape == ()
    assert kinds(steps(result)) == ["evaluate"] * 4


def test_only_a_handle_or_a_second_reader_stores_an_intermediate(s, steps):
    a = s.upload([1.0, 2])
    held = a + 1
    result = held * 2
    assert kept(steps(result)) == [True, True]
    shared = a + 1
    results = shared * 2, shared * 3
    del shared
    assert kept(steps(*results)) == [False, True, True]
    view = (a + 1)[1:]
    assert kept(steps(result := view * 2)) == [True, True]
    assert (held.numpy().tolist(), float(view), float(result)) == ([2, 3], 3, 6)


def test_work_whose_result_is_dropped_still_runs(s, steps):
    a = s.upload(np.eye(2))
    a @ a, a + 1
    assert kept(steps(a * 2)) == [False, False, True]


def test_long_and_wide_expressions_are_cut_at_the_limits(s, steps):
    parts = [s.upload([float(i)]) for i in range(20)]
    wide, long = sum(parts), parts[1]
    assert [len(step.evaluate.operands) for step in steps(wide)] == [6, 8, 8]
    for i in range(20):
        long = long * 1 + i
    assert max(len(step.evaluate.terms) for step in steps(long)) in (31, 32)
    assert (float(wide), float(long)) == (190, 191)


def test_numbers_stay_on_the_pool(s, steps):
    a, p = s.upload(2 * np.eye(3)), s.upload([1.0, 2, 2])
    before = s.status().bytes_downloaded
    x = p + (p @ p) / (p @ (a @ p)) * p
    assert kinds(steps(x)) == ["evaluate", "multiply", "evaluate", "evaluate"]
    assert s.status().bytes_downloaded == before
    equal(x.numpy(), [1.5, 3, 3])


@pytest.mark.parametrize(
    ("program", "factors"),
    [
        (lambda a, b, c: 2 * (a @ b), (2, 0)),
        (lambda a, b, c: -a @ (b * 4), (-4, 0)),
        (lambda a, b, c: 0.5 * a.T @ a, (0.5, 0)),
        (lambda a, b, c: a.T @ a - 2 * c, (1, -2)),
        (lambda a, b, c: c.T - 3 * (a @ b), (-3, 1)),
        (lambda a, b, c: c[0] - a @ b[1], (-1, 1)),
    ],
)
def test_scalings_and_sums_fold_into_a_product(
    s, steps, random, assert_close, dtype, program, factors
):
    arrays = [random((9, 9), dtype) for _ in "abc"]
    result = program(*[s.upload(array, layout="grid") for array in arrays])
    (step,) = steps(result)
    assert (step.multiply.alpha.real, step.multiply.beta.real) == factors
    assert_close(result, program(*arrays))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "program",
    [
        lambda a, big, nan: 0 * (a @ nan),
        lambda a, big, nan: a @ a + 0 * nan,
        lambda a, big, nan: (2.0**-1000 * big) @ big,
        lambda a, big, nan: a @ a + a[0],
        lambda a, big, nan: a[:1] @ a - a,
        lambda a, big, nan: a @ a + 1,
        lambda a, big, nan: 1j * (a @ a),
        lambda a, big, nan: (p := a @ a) + p,
        lambda a, big, nan: a[0] @ a + a[1],
        lambda a, big, nan: a @ a + a @ a.T + a.T @ a,
    ],
)
def test_what_must_not_fold_does_not(s, program):
    arrays = np.array([[1.0, 2], [3, 4]]), np.full((2, 2), 2.0**1000), np.full((2, 2), np.nan)
    equal(program(*map(s.upload, arrays)).numpy(), program(*arrays), strict=True)


def test_a_product_that_has_a_handle_keeps_its_own_value(s):
    a = s.upload([[3.0]])
    scaled = 2 * a
    product = scaled @ a
    assert [float(x) for x in (product + a, product, scaled)] == [21, 18, 6]


def test_large_operands_are_not_kept_waiting_or_recomputed(s, steps):
    column, row = s.upload(np.ones((1024, 1))), s.upload(np.ones((1, 1024)))
    total = abs(column @ row)
    for _ in range(5):
        total = total + abs(column @ row)
    assert max(len(step.evaluate.operands) for step in steps(total)) <= 3
    result = (total * column.exp()).mean()
    assert len(steps(result)) == 2
    assert float(result) == pytest.approx(6 * np.e)


def test_an_array_is_read_on_the_line_that_uses_it(s):
    a, array = s.upload([1.0, 2]), np.array([10.0, 20])
    results = a + array, a @ array, s.multiply(a, array)
    array[:] = 0
    assert [result.numpy().tolist() for result in results] == [[11, 22], 50, 50]


def test_many_arrays_fill_several_requests(bulk):
    array = np.ones(32_000)
    total = bulk.upload(array)
    for _ in range(40):
        total = total + array
    equal(total.numpy(), 41 * array)


def test_numpys_functions_run_on_the_pool_or_say_why_not(s):
    a = s.upload([1.0, 4])
    equal(np.maximum(np.sqrt(a), 1.5).numpy(), [1.5, 2])
    for call in np.spacing, np.subtract.reduce, np.fft.fft:
        with pytest.raises(tw.ElementTypeError, match="the pool"):
            call(a)


def test_masks_and_counts(s, tmp_path):
    A = np.array([[1.0, -2, 3], [-4, 5, np.nan]])
    a = s.upload(A, layout="grid")
    for program in (
        lambda a: a > 0,
        lambda a: (a > 0).T[1:],
        lambda a: (a > 0).sum(axis=0) * 2 - 1,
        lambda a: (a > 0).sum(axis=1) / 2,
        lambda a: (a > 0).mean(),
        lambda a: (a > 0) * a,
        lambda a: (a > 0).astype("float32"),
        lambda a: np.logical_and(a > 0, np.array([True, False, True])),
        lambda a: np.logical_not(np.isnan(a)).copy(),
        lambda a: (a > 0) @ np.ones(3),
    ):
        equal(program(a).numpy(), program(A), strict=True)
    assert int((a > 0).sum()) == 3
    equal((a > 0).persist("mask").numpy(), s.matrix("mask").numpy(), strict=True)
    s.save(a > 0, tmp_path / "mask.npy")
    equal(np.load(tmp_path / "mask.npy"), A > 0)
    with pytest.raises(tw.ElementTypeError, match="subtract does not take bool"):
        (a > 0) - (a > 1)


EXACT = [
    *[np.add, np.subtract, np.multiply, np.divide] * 3,
    *[np.maximum, np.minimum, np.less, np.greater_equal, np.not_equal, np.logical_or],
    *[np.negative, np.absolute, np.square, np.sqrt],
]
SHAPES = [(9, 6), (9, 6), (6,), (9, 1), (1, 6), ()]
NUMBERS = [2, -3, 0.1, -0.0, 1e30, np.float32(0.3), np.float64(0.7)]


def random_program(rng, functions, arrays):
    """Calls, each of which reads the operands and the earlier results by position."""
    values, calls = list(arrays), []
    while len(calls) < 60:
        function = functions[rng.integers(len(functions))]
        picks = [int(len(values) - 1 - rng.integers(3)), int(rng.integers(len(values)))]
        if rng.random() < 0.3:
            picks[1] = (NUMBERS[rng.integers(len(NUMBERS))],)
        picks = picks[: function.nin][:: rng.choice([1, -1])]
        try:
            value = function(*arguments(values, picks))
        except TypeError:
            continue
        compares_one = value.size == 1 and value.dtype == bool  # That gives a Python bool.
        if value.dtype.char in "fdFD?l" and not compares_one:
            values.append(value)
            calls.append((function, picks))
    return calls, values[len(arrays) :]


def arguments(values, picks):
    return [pick[0] if isinstance(pick, tuple) else values[pick] for pick in picks]


def run(s, calls, operands, cuts, wanted):
    """Drops each handle that is not `wanted` after its last use, and sends a batch at each cut."""
    values = list(operands)
    last_use = {pick: i for i, (_, picks) in enumerate(calls) for pick in picks}
    for i, (function, picks) in enumerate(calls):
        values.append(function(*arguments(values, picks)))
        for position in range(len(operands), len(values)):
            if last_use.get(position, i) <= i and position - len(operands) not in wanted:
                values[position] = None
        if i in cuts:
            s._graph.flush()
    return [values[len(operands) + i].numpy() for i in wanted]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.usefixtures("steps")
def test_where_a_batch_is_cut_changes_no_bit(s, exact, seed):
    rng = np.random.default_rng(seed)
    types = ["f4", "f8"] if exact else ["f4", "f8", "c8", "c16"]
    arrays = []
    for shape in SHAPES:
        values, dtype = rng.standard_normal((*shape, 2)) @ [1, 1j], np.dtype(rng.choice(types))
        arrays.append(np.asarray(values if dtype.kind == "c" else values.real, dtype))
    operands = [s.upload(a, layout=rng.choice(["grid", "tall", "replicated"])) for a in arrays]
    inexact = [*EXACT[:12], np.exp, np.log, np.sqrt, np.absolute, np.conjugate]
    calls, expected = random_program(rng, EXACT if exact else inexact, arrays)
    wanted = [5, 14, 29, 44, 59]
    whole, cut, single = (
        run(s, calls, operands, cuts, wanted) for cuts in ([], rng.choice(60, 8), range(60))
    )
    for i, *results in zip(wanted, whole, cut, single, strict=True):
        reference = np.asarray(expected[i]) if exact else results[0]
        for result in results:
            assert result.dtype == expected[i].dtype
            equal(result, reference, strict=True)
