"""A forked child never hangs, and never disturbs its parent."""

import subprocess
import sys

import psutil
from test_lifetimes import is_gone

PRELUDE = """
import gc, multiprocessing, os, sys, threading, warnings
import numpy as np
import tilewise as tw

warnings.simplefilter("ignore", DeprecationWarning)

def in_child(task):
    "The child ends as a program does, with its exit hooks and finalizers."
    if (child := os.fork()) == 0:
        task()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


def run(code, *arguments):
    command = [sys.executable, "-c", PRELUDE + code, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


def test_a_child_is_refused_at_once_and_its_parent_goes_on():
    code = """
def use_everything():
    assert len(os.listdir("/proc/self/task")) == 1, "gRPC has restarted its threads"
    for use in (
        a.numpy, lambda: a @ a, lambda: s.upload([1]), lambda: s.matrix("a"), s.status,
        lambda: s.delete(a), lambda: h.push([1], [1]), lambda: tw.connect(s.address), tw.local,
    ):
        try:
            use()
        except tw.PreconditionError as error:
            assert "spawn" in str(error)
        else:
            raise AssertionError(use)
    s.close()

def drop_everything():
    global s, a, h
    del s, a, h
    gc.collect()

def download(_):
    return a.numpy()

with tw.local(1, device="cpu", threads=1) as s:
    a, h = s.upload([3.0]), s.lbfgs(1)
    in_child(use_everything)
    in_child(lambda: None)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
        try:
            pool.map(download, [0])
        except tw.PreconditionError:
            print("refused")
    in_child(drop_everything)
    with tw.connect(s.address) as another:
        print(float(a @ a), another.status().matrices > 0)
"""
    assert run(code).stdout == "refused\n9.0 True\n"


def test_a_child_may_connect_if_its_parent_has_not(s):
    code = "in_child(lambda: print(float(tw.connect(sys.argv[1]).upload([4]))))"
    assert run(code, s.address).stdout == "4.0\n"


def test_forks_do_not_disturb_transfers(bulk):
    code = """
s = tw.connect(sys.argv[1])
A = np.arange(1e6).reshape(1000, 1000)
done = threading.Event()

def transfer():
    while np.array_equal(s.upload(A).numpy(), A):
        if done.is_set():
            return print("intact")

transfers = threading.Thread(target=transfer)
transfers.start()
try:
    for _ in range(5):
        child = multiprocessing.get_context("fork").Process(target=abs, args=(1,))
        child.start()
        child.join()
        assert child.exitcode == 0, child.exitcode
        in_child(lambda: None)
finally:
    done.set()
    transfers.join()
"""
    assert run(code, bulk.address).stdout == "intact\n"


def test_a_child_does_not_keep_its_killed_parents_pool(eventually, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("t")))
    code = """
s = tw.local(1, device="cpu", threads=1)
gateway = s.status().gateway_pid
if os.fork() == 0:
    print(gateway, flush=True)
sys.stdin.read()
"""
    command = [sys.executable, "-c", PRELUDE + code]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        gateway = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        eventually(lambda: is_gone(gateway))
