"""Starts a durable service, and breaks it at random while clients check every result.

It kills and stops processes, cuts connections and damages the state directory's files. It fails on
lost data, a wrong result, an error that reaches a client, a hang, a process that outlives its pool,
or a file or byte of memory that is left at the end.
"""

import argparse
import collections
import contextlib
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from faulty_proxy import FaultyProxy
from state_dir import contents, flip_bit, recover
from workload import Workload

import tilewise as tw
from service import Gateway, eventually, integers, is_running, refused

HANG_SECONDS = 120
MAX_GROWTH = 1.1
WITNESS = integers(200, 200)


def damage(path, choices):
    """Removes the file, cuts it short or changes one bit. Returns a function that puts it back."""
    data = path.read_bytes()
    offset = choices.randrange(len(data))
    harms = [path.unlink, lambda: path.write_bytes(data[:offset]), lambda: flip_bit(path, offset)]
    choices.choice(harms)()
    return lambda: path.write_bytes(data)


class Target:
    """The service under test. Its memory is too small for the clients' matrices."""

    def __init__(self, folder, choices, flags):
        self.state = Path(folder, "state")
        self.socket = f"unix:{folder}/socket"
        self._random = choices
        self._flags = [f"--state-dir={self.state}", "--threads=1", "--block-size=64", *flags]
        self._start()
        self.proxy = FaultyProxy(self.socket)

    def _start(self):
        ranks = self._random.randint(2, 3)
        self.gateway = Gateway(f"--ranks={ranks}", *self._flags, listen=self.socket)

    def _break_pool(self, harm):
        """Returns the processes that must now end."""
        doomed, epoch = self.gateway.processes()[1:], self.gateway.client.GetPool().epoch
        harm(self._random.choice(self.gateway.ranks()))
        eventually(lambda: self.gateway.client.GetPool().epoch > epoch)
        return doomed

    def _restart(self, end):
        doomed = self.gateway.processes()
        end()
        self.gateway.close()
        self._start()
        return doomed

    def kill_rank(self):
        return self._break_pool(lambda rank: rank.kill())

    def stop_rank(self):
        return self._break_pool(lambda rank: rank.suspend())

    def kill_launcher(self):
        return self._break_pool(lambda rank: rank.parent().kill())

    def kill_gateway(self):
        return self._restart(self.gateway.process.kill)

    def terminate_gateway(self):
        return self._restart(self.gateway.process.terminate)

    def damage_catalogue(self):
        """The gateway must refuse the folder, or have lost nothing, which the clients check."""
        self.gateway.client.upload(WITNESS, name="witness")
        doomed = self.gateway.processes()
        self.gateway.process.kill()
        self.gateway.close()
        names = ["catalogue.db", "catalogue.db-wal", "commit-mark"]
        put_back = damage(self.state / self._random.choice(names), self._random)
        before, refusal = contents(self.state), None
        try:
            self._start()
        except AssertionError as error:
            refusal = str(error)
        if refusal is not None:
            assert "Nothing was removed" in refusal, refusal
            assert contents(self.state) == before
            shutil.copytree(self.state, spare := self.state.with_name("spare"))
            put_back()
            self._start()
            self._check_recovery(spare)
        self._check_witness(self.gateway.client)
        return doomed

    def _check_recovery(self, state):
        recover(state)
        with Gateway(f"--state-dir={state}", "--threads=1", "--device=cpu") as recovered:
            self._check_witness(recovered.client)
        shutil.rmtree(state)

    @staticmethod
    def _check_witness(client):
        assert np.array_equal(client.download("witness"), WITNESS)
        client.DeleteMatrix(matrix={"name": "witness"})

    def damage_matrix_file(self):
        matrix = self.gateway.client.upload(WITNESS, name="witness")
        put_back = damage(self.state / f"matrices/{matrix}.tiles", self._random)
        doomed = self.kill_rank()
        with refused("DATA_LOSS", "is damaged"):
            self.gateway.client.download("witness")
        put_back()
        self._check_witness(self.gateway.client)
        return doomed

    def cut_connections(self):
        self.proxy.cut()
        return []

    def memory(self):
        return sum(process.memory_info().rss for process in self.gateway.processes())

    def close(self):
        self.proxy.close()
        processes = self.gateway.processes() if self.gateway.process.poll() is None else []
        self.gateway.close()
        assert not any(map(is_running, processes)), "a process outlived the service"


# How often each comes, after one of each. A stopped rank takes the longest to notice.
FAULTS = {
    Target.kill_rank: 6,
    Target.kill_gateway: 5,
    Target.cut_connections: 4,
    Target.kill_launcher: 3,
    Target.damage_catalogue: 3,
    Target.damage_matrix_file: 1,
    Target.terminate_gateway: 1,
    Target.stop_rank: 1,
}


def check_on(clients):
    for client in clients:
        assert client.failure is None, client.failure
        assert time.monotonic() - client.last_progress < HANG_SECONDS, "a client hangs"


def inject(target, address, clients, count, choices):
    """Reports the time from each fault until a job on a stored matrix has given its result."""
    faults = [*FAULTS, *choices.choices(list(FAULTS), list(FAULTS.values()), k=count)][:count]
    seconds = collections.defaultdict(list)
    with tw.connect(address, lease=600) as session:
        identity = session.upload(np.eye(20), layout="grid")
        for fault in faults:
            time.sleep(choices.uniform(0.1, 0.8))
            start = time.monotonic()
            doomed = fault(target)
            assert np.array_equal((identity @ identity).numpy(), np.eye(20))
            seconds[fault.__name__].append(time.monotonic() - start)
            eventually(lambda doomed=doomed: not any(map(is_running, doomed)))
            check_on(clients)
    for name, times in seconds.items():
        print(
            f"{name.replace('_', ' ')}: {len(times)} times, recovered in "
            f"{statistics.median(times):.2f} s (median), {max(times):.2f} s at most"
        )


def soak(target, clients, seconds):
    samples = []
    for _ in range(40):
        time.sleep(seconds / 40)
        check_on(clients)
        samples.append(target.memory() / 2**20)
    early, late = statistics.median(samples[10:20]), statistics.median(samples[30:])
    print(f"memory: {early:.0f} MiB in the second quarter, {late:.0f} MiB in the last")
    assert late <= MAX_GROWTH * early, "the service's memory grows"


def finish(target, clients):
    for client in clients:
        client.stopping.set()
    for client in clients:
        client.join(HANG_SECONDS)
        assert not client.is_alive(), "a client hangs"
        assert client.failure is None, client.failure
    eventually(target.gateway.client.is_empty)
    eventually(lambda: not any((target.state / "matrices").iterdir()))


def main():
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument(
        "--soak", type=float, metavar="SECONDS", help="no faults; check that memory stays flat"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--memory-limit", default="12MiB", metavar="SIZE", help="for each rank")
    args = parser.parse_args()
    choices = random.Random(args.seed)
    flags = [f"--device={args.device}", f"--memory-limit={args.memory_limit}"]
    with (
        tempfile.TemporaryDirectory(prefix="tilewise-chaos.") as folder,
        contextlib.closing(Target(folder, choices, flags)) as target,
    ):
        address = target.socket if args.soak else target.proxy.address
        clients = [Workload(address, number, args.seed) for number in range(args.clients)]
        for client in clients:
            client.start()
        try:
            if args.soak:
                soak(target, clients, args.soak)
            else:
                inject(target, address, clients, args.faults, choices)
            finish(target, clients)
        except BaseException:
            with contextlib.suppress(OSError):
                print(target.gateway.log()[-2000:], file=sys.stderr)
            raise
    print(f"seed {args.seed}: passed, {sum(client.checks for client in clients)} results checked")


if __name__ == "__main__":
    main()
