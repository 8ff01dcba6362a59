"""A service with a state directory, for tests that break it."""

import resource
import subprocess

import numpy as np

from service import Gateway, eventually, failure, integers, multiply, output_of
from tilewise.v1 import job_pb2

A = integers(300, 300)
SWAP = np.eye(300)[::-1].copy()


class Durable:
    """A gateway that can be started again on the same folder and address."""

    def __init__(self, folder, wrapper=()):
        self.folder = folder
        self.wrapper = wrapper
        self.state = folder / "state"
        self.seen = self.state  # where this process finds it
        self.address = f"unix:{folder}/socket"
        self.gateway = None

    def start(self, *flags, ranks=2, block=32):
        """Kills the gateway that is running, if one is."""
        self.kill()
        flags = [f"--ranks={ranks}", f"--state-dir={self.state}", *flags]
        self.gateway = Gateway(
            "--threads=1",
            f"--block-size={block}",
            *flags,
            listen=self.address,
            wrapper=self.wrapper,
        )
        return self.gateway.client

    def kill(self):
        if self.gateway:
            self.gateway.process.kill()
            self.gateway.close()
        self.gateway = None

    def close(self):
        if self.gateway:
            self.gateway.close()

    def lose_pool(self):
        epoch = self.gateway.client.GetPool().epoch
        self.gateway.ranks()[-1].kill()
        eventually(lambda: (pool := self.gateway.client.GetPool()).epoch > epoch and pool.ranks)

    def file(self, matrix_id):
        return self.seen / f"matrices/{matrix_id}.tiles"

    def files(self):
        return {int(path.stem) for path in (self.seen / "matrices").iterdir()}

    def limit_files(self, size):
        resource.prlimit(self.gateway.process.pid, resource.RLIMIT_FSIZE, (size, -1))

    def refusal(self):
        return failure(f"--state-dir={self.state}")


def recover(state, status=0):
    done = subprocess.run(["tilewise", "recover", state], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def flip_bit(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def contents(state):
    """Every file's bytes, but for SQLite's index of its log, which any reader rebuilds."""
    files = (path for path in state.rglob("*") if path.is_file() and path.suffix != ".db-shm")
    return {path: data for path in files if (data := path.read_bytes())}


def result(client, *steps, **fields):
    job = client.wait(client.submit(*steps, **fields))
    assert job.state == job_pb2.JOB_STATE_SUCCEEDED, job.error
    return output_of(job)


def swaps(first, swap, count):
    return [multiply(swap, first if i == 0 else (i - 1, 0)) for i in range(count)]
