"""The `tilewise` program, as a user runs it."""

import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import scipy.io
import scipy.sparse

import tilewise as tw
from service import copy, eventually, is_running, multiply
from tilewise import array_api

WRONG_INPUT, TOO_LARGE, TRY_AGAIN = 2, 3, 75
MARKET_FILES = sorted(Path(os.environ.get("TILEWISE_TEST_DATA", "/nonexistent")).glob("mtx/*.mtx"))
OPS = {"n": lambda a: a, "t": lambda a: a.T, "c": lambda a: a.conj().T}


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TILEWISE_SERVER", raising=False)


@pytest.fixture
def server(gateway, client, monkeypatch, _workplace):
    monkeypatch.setenv("TILEWISE_SERVER", gateway.address)


def tilewise(command, *more, code=0):
    arguments = ["tilewise", *command.split(), *more]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stderr
    return done


def result(command, *more):
    return json.loads(tilewise(command, *more, "--json").stdout)


def save(name, shape, dtype="float64"):
    """Small whole numbers, so that products are exact."""
    real, imaginary = np.random.default_rng(list(name.encode())).integers(-8, 9, (2, *shape))
    array = (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)
    np.save(name, array)
    return array


def assert_file(name, expected):
    np.testing.assert_array_equal(np.load(name), expected, strict=True)


@pytest.mark.usefixtures("server")
class TestMultiply:
    @pytest.mark.parametrize("path", MARKET_FILES, ids=lambda path: path.name)
    def test_agrees_with_scipy(self, path):
        a = scipy.sparse.csr_array(scipy.io.mmread(path, spmatrix=False)) * 1.0
        tilewise("multiply --op-a c -o c.npy", path, path)
        actual = np.load("c.npy")
        assert actual.shape == (a.shape[1], a.shape[1])
        bound = 2 * max(a.shape) * np.finfo(float).eps * (abs(a).T @ abs(a)).toarray()
        assert (abs(actual - (a.conj().T @ a).toarray()) <= bound).all()

    @pytest.mark.parametrize("op_a", OPS)
    @pytest.mark.parametrize("op_b", OPS)
    def test_ops_and_coefficients(self, op_a, op_b):
        a = save("a.npy", (7, 5) if op_a == "n" else (5, 7), "complex128")
        b = save("b.npy", (5, 3) if op_b == "n" else (3, 5), "complex128")
        c = save("c.npy", (7, 3), "complex128")
        ops = f"--op-a {op_a} --op-b {op_b}"
        tilewise(f"multiply a.npy b.npy {ops} --alpha 1+2j --beta -3 --c c.npy -o c.npy")
        assert_file("c.npy", (1 + 2j) * OPS[op_a](a) @ OPS[op_b](b) - 3 * c)

    @pytest.mark.parametrize(
        ("left", "right", "alpha", "expected"),
        [
            ("float32", "float32", "-.5", "float32"),
            ("float32", "float64", "1e+1", "float64"),
            ("complex64", "float64", "-j", "complex128"),
            ("float32", "float32", "-2j", "complex64"),
            ("int32", "float32", "(5e-1-25E-2j)", "complex128"),
        ],
    )
    def test_promotes_as_numpy(self, left, right, alpha, expected):
        a, b = save("a.npy", (4, 3), left), save("b.npy", (3, 2), right)
        tilewise(f"multiply a.npy b.npy --alpha {alpha} -o c.npy")
        factor = complex(alpha) if "j" in alpha else float(alpha)
        assert_file("c.npy", (factor * (a @ b)).astype(expected))

    @pytest.mark.parametrize(
        ("left", "right"),
        [((4, 3), (3,)), ((4,), (4, 3)), ((3,), (3,)), ((0, 5), (5, 4)), ((3, 0), (0, 3))],
    )
    def test_vectors_and_empty_matrices(self, left, right):
        a, b = save("a.npy", left, "complex128"), save("b.npy", right, "complex128")
        product = np.atleast_1d(a @ (b.conj() if b.ndim == 1 else b))
        c = save("c.npy", product.shape)
        op = "c" if b.ndim == 1 else "n"
        tilewise(f"multiply a.npy b.npy --op-b {op} --beta 2 --c c.npy -o d.npy")
        assert_file("d.npy", product + 2 * c)

    def test_resident_operands_and_results(self):
        a, b = save("a.npy", (6, 4), "float32"), save("b.npy", (6, 2))
        tilewise("put a.npy cli-a")
        report = result("multiply @cli-a b.npy --op-a t -o @cli-c")
        assert report["outputs"] == [{"destination": "@cli-c", "type": "float64", "shape": [4, 2]}]
        assert report["steps"][0]["operation"] == "multiply"
        tilewise("get cli-c -o c.npy")
        assert_file("c.npy", a.T @ b)
        tilewise("rm cli-a cli-c")

    def test_notes_go_to_standard_error(self):
        Path("a.csv").write_text("x;y\n1,5;2\n")
        done = tilewise("multiply a.csv a.csv --op-b t -o c.npy --json")
        assert json.loads(done.stdout)["outputs"][0]["shape"] == [1, 1]
        assert done.stderr.count("note: a.csv") >= 1
        assert "%" not in done.stderr
        assert_file("c.npy", np.array([[6.25]]))

    def test_a_terminal_shows_progress(self):
        save("a.npy", (3, 3))
        screen, terminal = pty.openpty()
        subprocess.run(["tilewise", "multiply", "a.npy", "a.npy", "-o", "c.npy"], stderr=terminal)
        os.close(terminal)
        assert b"uploading" in os.read(screen, 4096)
        os.close(screen)

    @pytest.mark.parametrize(
        ("arguments", "cause"),
        [
            ("a.npy a.npy -o c.npy", "A is a.npy, 300×200"),
            ("a.npy absent.npy -o c.npy", "absent.npy"),
            ("a.npy @absent -o c.npy", "absent"),
            ("a.npy a.npy --op-a t -o absent/c.npy", "absent"),
            ("a.npy a.npy --op-a t -o c.doc", "c.doc"),
            ("a.npy a.npy --op-a t -o @", "cannot name"),
            ("a.npy a.npy --op-a x -o c.npy", "--op-a"),
            ("a.npy a.npy --op-a t --alpha 1+ -o c.npy", "--alpha"),
            ("a.npy a.npy --op-a t --beta 1 -o c.npy", "--c"),
            ("a.npy a.npy --op-a t --c a.npy -o c.npy", "--beta"),
            ("a.npy a.npy --op-a t --beta 1 --c a.npy -o c.npy", "200×200"),
            ("a.npy a.npy", "--output"),
        ],
    )
    def test_wrong_input_is_refused_before_any_upload(self, arguments, cause):
        save("a.npy", (300, 200))
        before = result("status")["bytes_uploaded"]
        assert cause in tilewise(f"multiply {arguments}", code=WRONG_INPUT).stderr
        assert result("status")["bytes_uploaded"] == before
        assert os.listdir() == ["a.npy"]

    def test_plan_uploads_nothing(self):
        save("a.npy", (300, 200), "float32")
        before = result("status")["bytes_uploaded"]
        (step,) = result("plan multiply a.npy a.npy --op-a t")["steps"]
        assert step["flops"] == 2 * 200 * 200 * 300
        assert step["outputs"][0]["shape"] == [200, 200]
        assert "200×200 float32" in tilewise("plan multiply a.npy a.npy --op-a t").stdout
        assert result("status")["bytes_uploaded"] == before


@pytest.mark.usefixtures("server")
class TestMatrices:
    def test_put_ls_get_rm(self):
        x = save("x.npy", (5,), "float32")
        name = "naïve name/$x"
        assert result("put --type float64 --ttl 1h x.npy", name)["shape"] == [5]
        (listed,) = (each for each in result("ls")["matrices"] if each["name"] == name)
        assert (listed["type"], listed["bytes"]) == ("float64", 40)
        assert listed["expire_time"] > listed["create_time"]
        assert name in tilewise("ls").stdout
        tilewise("get -o y.npy", f"@{name}")
        assert_file("y.npy", x.astype(float))
        assert "absent" in tilewise("rm absent", name, code=WRONG_INPUT).stderr
        assert result("rm --force", name) == {"deleted": []}

    def test_a_bad_file_leaves_no_matrix(self):
        banner = "%%MatrixMarket matrix coordinate real general\n"
        Path("bad.mtx").write_text(banner + "2 2 2\n1 1 1\n2 2 \x1b[31m\n")
        Path("huge.mtx").write_text(banner + "1000000 1000000 1\n1 1 1\n")
        error = tilewise("put bad.mtx cli-bad", code=WRONG_INPUT).stderr
        assert "bad.mtx" in error
        assert "\x1b" not in error
        assert "huge.mtx" in tilewise("put huge.mtx cli-bad", code=TOO_LARGE).stderr
        assert "cli-bad" not in tilewise("ls --all").stdout

    def test_json_is_plain(self):
        save("a.npy", (5, 3))
        (step,) = result("multiply a.npy a.npy --op-a t -o @cli-json")["steps"]
        assert (step["grid"], step["residual"], step["bytes_moved"]) == ([1, 1], None, 0)
        (plan,) = result("plan multiply a.npy a.npy --op-a t")["steps"]
        assert plan["outputs"] == [
            {"type": "float64", "layout": "replicated", "history_slots": 0, "shape": [3, 3]}
        ]
        (listed,) = (each for each in result("ls")["matrices"] if each["name"] == "cli-json")
        assert (listed["state"], listed["shape"], listed["expire_time"]) == ("ready", [3, 3], None)
        assert isinstance(listed["id"], int)
        time.strptime(listed["create_time"], "%Y-%m-%dT%H:%M:%SZ")
        job = result("jobs")["jobs"][-1]
        assert (job["state"], job["error"], job["progress"]) == ("succeeded", None, 1)
        status = result("status")
        assert (status["state"], len(status["grid"])) == ("ready", 2)
        tilewise("rm cli-json")

    def test_ls_is_in_natural_order(self, client):
        unnamed = client.upload(np.eye(2))
        for name in ("x10", "b", "x2", "a"):
            client.upload(np.eye(2), name=name)
        listed = [m["name"] or m["id"] for m in result("ls --all")["matrices"]]
        assert listed == ["a", "b", "x2", "x10", unnamed]
        assert [row.split()[0] for row in tilewise("ls").stdout.splitlines()[1:]] == listed[:4]

    def test_cp_and_mv(self, client):
        def listed():
            return {m["name"]: (m["id"], m["expire_time"]) for m in result("ls")["matrices"]}

        a = save("a.npy", (5, 3))
        tilewise("put a.npy a --ttl 1h")
        client.upload(np.eye(2), name="c")
        assert tilewise("cp a @b").stdout == "@b: 5×3 float64\n"
        before = listed()
        assert before["b"][0] != before["a"][0]
        assert before["b"][1] is None
        assert result("mv @a c") == {"destination": "@c", "type": "float64", "shape": [5, 3]}
        assert listed() == {"b": before["b"], "c": before["a"]}
        tilewise("mv b b --ttl 2h")
        assert listed()["b"][1] > before["a"][1]
        for command in ("mv a c", "cp a c", "cp c @c", "mv c @"):
            tilewise(command, code=WRONG_INPUT)
        for name in ("b", "c"):
            np.testing.assert_array_equal(client.download(name), a)

    def test_head_downloads_only_a_corner(self, client):
        a = np.arange(60_000.0).reshape(300, 200) / 8
        client.upload(a, name="a")
        before = client.GetPool().bytes_downloaded
        shown = tilewise("head a")
        assert client.GetPool().bytes_downloaded - before == 10 * 10 * 8
        np.testing.assert_array_equal(np.loadtxt(shown.stdout.splitlines()), a[:10, :10])
        assert "first 10 of 200 columns" in shown.stderr
        assert result("head @a -n 2 --cols 999") == {
            "name": "a",
            "type": "float64",
            "shape": [300, 200],
            "rows": a[:2].tolist(),
        }
        assert tilewise("head a -n 0").stdout == ""
        tilewise("head a -n -1", code=WRONG_INPUT)

    @pytest.mark.parametrize(
        ("array", "text", "rows"),
        [
            (np.array([0.5, np.nan, -np.inf], "f4"), "0.5\nnan\n-inf\n", [0.5, "nan", "-inf"]),
            (np.array([[1 - 2j, 3j]]), "1-2j  0+3j\n", [[[1, -2], [0, 3]]]),
            (np.array([[2**53 + 1]]), f"{2**53 + 1}\n", [[2**53 + 1]]),
            (np.array([True, False]), "1\n0\n", [True, False]),
            (np.zeros((2, 0)), "", [[], []]),
        ],
    )
    def test_head_shows_each_type_exactly(self, gateway, array, text, rows):
        with tw.connect(gateway.address) as session:
            array_api.asarray(array, device=session).persist("a")
        assert tilewise("head a").stdout == text
        assert result("head a")["rows"] == rows

    def test_jobs_shows_operations_and_durations(self, client):
        job = client.wait(client.submit(multiply(np.eye(2), np.eye(2)), copy((0, 0))))
        header, *rows = (line.split() for line in tilewise("jobs").stdout.splitlines())
        shown = dict(zip(header, rows[-1], strict=True))
        seconds = (job.end_time.ToNanoseconds() - job.start_time.ToNanoseconds()) / 1e9
        assert (shown["ID"], shown["OPERATION"]) == (str(job.id), "multiply,copy")
        assert shown["DURATION"] == f"{seconds:.3f}s"
        assert result("jobs")["jobs"][-1]["operations"] == ["multiply", "copy"]

    def test_status_names_the_ranks(self):
        ranks = result("status")["ranks"]
        assert ranks
        for rank in ranks:
            assert psutil.Process(rank["pid"]).name() == "tilewise-rank"
            assert rank["host"]
            assert rank["device"] in tilewise("status").stdout


class TestWithoutAServer:
    @pytest.mark.parametrize("command", ["status", "ls", "rm a", "multiply @a @a -o c.npy"])
    def test_says_what_to_do(self, command):
        assert "TILEWISE_SERVER" in tilewise(command, code=WRONG_INPUT).stderr

    def test_a_dead_address_is_worth_a_retry(self):
        assert "unix:absent" in tilewise("status --server unix:absent", code=TRY_AGAIN).stderr

    def test_serve_is_the_gateway(self):
        assert "--listen" in tilewise("serve --help").stdout

    def test_recover_is_the_gateway(self):
        gateway = subprocess.run(
            ["tilewise-gateway", "recover", "absent"], capture_output=True, text=True
        )
        assert "absent" in gateway.stderr
        assert tilewise("recover absent", code=gateway.returncode).stderr == gateway.stderr

    def test_a_private_pool_computes(self):
        a = save("a.npy", (70, 70))
        tilewise("multiply a.npy a.npy -o c.npy --ranks 2 --device cpu")
        assert_file("c.npy", a @ a)

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
    def test_a_signal_leaves_no_file_or_process(self, number, monkeypatch, tmp_path_factory):
        temporary = tmp_path_factory.mktemp("t")
        monkeypatch.setenv("TMPDIR", str(temporary))
        np.save("a.npy", np.ones((5000, 5000), "int8"))
        arguments = ["multiply", "a.npy", "a.npy", "-o", "c.npy", "--ranks", "1", "--device", "cpu"]
        # A shell starts its background jobs with SIGINT ignored, and their children inherit that.
        with psutil.Popen(
            ["tilewise", *arguments],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as command:
            try:
                eventually(lambda: len(command.children(recursive=True)) >= 3)
                pool = command.children(recursive=True)
                eventually(lambda: any(each.memory_info().rss > 150 << 20 for each in pool))
                command.send_signal(number)
                assert command.wait(60) == -number
            finally:
                if command.poll() is None:
                    command.kill()
        eventually(lambda: not any(map(is_running, pool)))
        assert os.listdir() == ["a.npy"]
        assert number == signal.SIGKILL or not list(temporary.glob("tilewise-??????/log"))
