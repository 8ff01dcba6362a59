"""Files to and from the pool, through the client and under the data root."""

import concurrent.futures
import contextlib
import os
import tracemalloc

import numpy as np
import pytest
from faulty_proxy import FaultyProxy

import tilewise as tw
from tilewise._transport import progress, upload_files


@pytest.fixture(params=["client", "ranks"])
def folder(request, tmp_path, data_root):
    """A folder whose .npy files one side or the other reads and writes."""
    if request.param == "client":
        return tmp_path
    (data_root / tmp_path.name).mkdir()
    return data_root / tmp_path.name


@pytest.mark.parametrize("suffix", [".npy", ".mtx", ".mtx.gz", ".csv", ".tsv"])
def test_round_trip(s, random, tmp_path, suffix):
    A = random((23, 11))
    s.save(s.upload(A, layout="grid").T[1:], tmp_path / f"a{suffix}")
    loaded = s.load(tmp_path / f"a{suffix}", name="a", layout="tall")
    assert loaded.layout == "tall"
    np.testing.assert_array_equal(s.matrix("a").numpy(), A.T[1:], strict=True)


def test_npy_agrees_with_numpy(bulk, random, folder, dtype):
    A = random((700, 900), dtype)
    np.save(folder / "a.npy", np.asfortranarray(A))
    a = bulk.load(folder / "a.npy")
    for view, array in (a, A), (a.H, A.conj().T), (a.conj()[5:], A.conj()[5:]), (a[3], A[3]):
        bulk.save(view, folder / "b.npy")
        np.testing.assert_array_equal(np.load(folder / "b.npy"), array, strict=True)
        np.testing.assert_array_equal(bulk.load(folder / "b.npy").numpy(), array, strict=True)


def test_shards_stack_in_natural_order(bulk, folder, monkeypatch):
    for index in 1, 2, 10:
        np.save(folder / f"x-{index}.npy", np.full((2, 3), index))
    monkeypatch.chdir(folder)
    bulk.load("x-*.npy", name="x")
    assert bulk.matrix("x")[:, 0].numpy().tolist() == [1, 1, 2, 2, 10, 10]


def test_files_under_the_data_root_bypass_the_gateway(bulk, data_root):
    np.save(data_root / "in.npy", np.eye(300))
    before = bulk.status()
    bulk.save(bulk.load(data_root / "in.npy"), data_root / "out.npy")
    after = bulk.status()
    assert after.bytes_uploaded == before.bytes_uploaded
    assert after.bytes_downloaded == before.bytes_downloaded
    np.testing.assert_array_equal(np.load(data_root / "out.npy"), np.eye(300))


def test_bad_files_raise_the_same_errors_on_either_side(bulk, folder):
    with pytest.raises(FileNotFoundError, match=r"absent\.npy"):
        bulk.load(folder / "absent.npy")
    np.save(folder / "short.npy", np.eye(50))
    with open(folder / "short.npy", "r+b") as file:
        file.truncate(1000)
    with pytest.raises(tw.FileFormatError, match=r"short\.npy"):
        bulk.load(folder / "short.npy")


def test_a_bad_number_late_in_a_file_leaves_no_matrix(bulk, tmp_path, eventually):
    (tmp_path / "a.mtx").write_text(
        "%%MatrixMarket matrix array real general\n1000 600\n" + "1\n" * 599_999 + "oops\n"
    )
    bulk.upload([7], name="a")
    with pytest.raises(tw.FileFormatError, match="oops"):
        bulk.load(tmp_path / "a.mtx", name="a")
    eventually(lambda: bulk.status().matrices == 1)
    assert float(bulk.matrix("a")) == 7


def test_an_empty_matrix_is_still_read_to_its_end(s, tmp_path):
    (tmp_path / "a.mtx").write_text("%%MatrixMarket matrix array real general\n0 3\n1\n")
    with pytest.raises(tw.FileFormatError):
        s.load(tmp_path / "a.mtx")


def test_a_failed_save_keeps_the_old_file(s, tmp_path):
    (tmp_path / "a.npy").write_text("old")
    a = s.upload([1])
    s.delete(a)
    with pytest.raises(tw.NotFoundError):
        s.save(a, tmp_path / "a.npy")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_skipped_rows_are_reported(s, tmp_path):
    (tmp_path / "a.csv").write_text("x;y\n1,5;2,5\n")
    with pytest.warns(UserWarning, match="skipped"):
        assert s.load(tmp_path / "a.csv").numpy().tolist() == [[1.5, 2.5]]


@pytest.mark.parametrize(
    "options", [{"separator": "x"}, {"separator": ""}, {"decimal": "::"}, {"skip_rows": -1}]
)
def test_a_bad_option_is_not_a_bad_file(s, tmp_path, options):
    (tmp_path / "a.csv").write_text("1,2\n")
    with pytest.raises(tw.InvalidArgumentError, match=f"^{next(iter(options))}="):
        s.load(tmp_path / "a.csv", **options)


def test_a_path_need_not_be_utf_8(s, tmp_path):
    path = tmp_path / os.fsdecode(b"\xff.csv")
    path.write_text("1,2\n")
    assert s.load(path).numpy().tolist() == [[1, 2]]
    path.write_text("1,x\n")
    with pytest.raises(tw.FileFormatError, match="'x' is not a number"):
        s.load(path)


def test_a_matrix_that_cannot_fit_is_refused_with_its_file(s, tmp_path):
    (tmp_path / "a.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n1000000 1000000 1\n1 1 1\n"
    )
    with pytest.raises(tw.OutOfMemoryError, match=r"a\.mtx: .*1000000×1000000"):
        s.load(tmp_path / "a.mtx")


@pytest.fixture
def long_table(tmp_path):
    """6 MB of text, in which every line is a whole row."""
    (tmp_path / "a.csv").write_text("1.25,2.500000000000\n" * 300_000)
    return tmp_path / "a.csv"


def test_text_is_sent_again_after_a_broken_connection(bulk, long_table):
    with contextlib.closing(FaultyProxy(bulk.address)) as proxy, tw.connect(proxy.address) as far:

        def cut_once():
            proxy.budget = float("inf")
            proxy.cut()

        proxy.budget, proxy.fault = 3 << 20, cut_once
        far.load(long_table, "a")
    assert proxy.faults == 1
    assert bulk.matrix("a").sum(axis=0).numpy().tolist() == [375_000, 750_000]


def test_a_file_that_changes_while_it_is_sent_is_refused(bulk, long_table, monkeypatch):
    send = upload_files._Attempt._messages

    def append_meanwhile(attempt):
        for message in send(attempt):
            yield message
            if attempt.sent:
                with long_table.open("a") as file:
                    file.write("3,4\n")

    monkeypatch.setattr(upload_files._Attempt, "_messages", append_meanwhile)
    with pytest.raises(tw.FileFormatError, match="changed while it was being read"):
        bulk.load(long_table)


def test_ctrl_c_while_text_is_sent_leaves_the_name(bulk, long_table, monkeypatch, eventually):
    shown = []

    def interrupt(_, done):
        shown.append(done)
        if done:
            raise KeyboardInterrupt

    send = upload_files._Attempt._messages

    def stall(attempt):
        for message in send(attempt):
            if attempt.sent:
                eventually(lambda: attempt._stopped)
            yield message

    bulk.upload([7], name="a")
    with monkeypatch.context() as patch:
        patch.setattr(upload_files._Attempt, "_messages", stall)
        patch.setattr(progress.Progress, "show", interrupt)
        with pytest.raises(KeyboardInterrupt):
            bulk.load(long_table, name="a")
    assert 0 < shown[-1] < long_table.stat().st_size
    assert bulk.load(long_table).shape == (300_000, 2)
    assert float(bulk.matrix("a")) == 7


def test_many_loads_take_turns(s, tmp_path):
    for i in range(50):
        (tmp_path / f"{i}.csv").write_text(f"{i}.5\n")
    with concurrent.futures.ThreadPoolExecutor(50) as threads:
        values = threads.map(lambda i: float(s.load(tmp_path / f"{i}.csv")), range(50))
        assert list(values) == [i + 0.5 for i in range(50)]


def test_files_stream_in_bounded_memory(bulk, tmp_path):
    a = bulk.upload(np.broadcast_to(np.arange(5000.0), (6000, 5000)))
    tracemalloc.start()
    bulk.save(a, tmp_path / "a.npy")
    loaded = bulk.load(tmp_path / "a.npy")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    (tmp_path / "a.npy").unlink()
    assert peak < a.nbytes / 2
    np.testing.assert_array_equal((np.ones(6000) @ loaded).numpy(), 6000 * np.arange(5000))
