"""A client that does random work through the SDK, and checks all that the service tells it."""

import os
import random
import threading
import time
import traceback
from unittest import mock

import numpy as np

import tilewise as tw

# Replicated, spread over the ranks, and larger than a tile.
ORDERS = {24: 5, 280: 4, 540: 1}
MAX_HANDLES = 6
NAMES = 3


class Workload(threading.Thread):
    """Elements stay small whole numbers, so every result is exact on any grid."""

    def __init__(self, address, number, seed):
        super().__init__(daemon=True)
        self.checks = 0
        self.failure = None
        self.last_progress = time.monotonic()
        self.stopping = threading.Event()
        # Every other client keeps to gRPC, as one on another host would.
        with mock.patch.dict(os.environ, TILEWISE_SHARED_MEMORY=str(number % 2)):
            self._session = tw.connect(address, lease=600)
        self._prefix = f"client{number}-"
        self._random = random.Random(f"{seed}-{number}")
        self._elements = np.random.default_rng([seed, number])
        self._held = []  # of (handle, expected)
        self._named = {}

    def run(self):
        actions = {
            self._upload: 2,
            self._multiply: 4,
            self._chain: 1,
            self._loop: 1,
            self._download: 4,
            self._persist: 1,
            self._upload_named: 1,
            self._check_named: 2,
            self._name_again: 0.5,
            self._read_while_replaced: 0.5,
            self._delete_named: 0.5,
        }
        try:
            self._upload()
            while not self.stopping.is_set():
                self._random.choices(list(actions), list(actions.values()))[0]()
                self.last_progress = time.monotonic()
            self._finish()
        except BaseException:
            self.failure = traceback.format_exc()

    def _finish(self):
        for handle, expected in self._held:
            self._check(handle, expected)
        listed = {name for name in self._session.matrices() if name.startswith(self._prefix)}
        assert listed == set(self._named), (listed, set(self._named))
        for name, expected in self._named.items():
            self._check(self._session.matrix(name), expected)
            self._session.delete(name)
        self._session.close()

    def _check(self, handle, expected):
        assert np.array_equal(handle.numpy(), expected), f"{handle!r} is wrong"
        self.checks += 1

    def _array(self):
        (order,) = self._random.choices(list(ORDERS), list(ORDERS.values()))
        return self._elements.integers(-1000, 1000, (order, order)).astype(float)

    def _some_name(self):
        return f"{self._prefix}{self._random.randrange(NAMES)}"

    def _hold(self, handle, expected):
        if len(self._held) == MAX_HANDLES:
            self._held.pop(self._random.randrange(MAX_HANDLES))
        self._held.append((handle, expected))

    def _upload(self):
        array = self._array()
        self._hold(self._session.upload(array), array)

    def _upload_named(self):
        name, array = self._some_name(), self._array()
        self._session.upload(array, name)
        self._named[name] = array

    def _multiply(self, times=1):
        handle, expected = self._random.choice(self._held)
        order = self._elements.permutation(len(expected))
        permutation = self._session.upload(np.eye(len(expected))[order])
        for _ in range(times):
            handle, expected = permutation @ handle.T, expected.T[order]
        self._hold(handle, expected)

    def _chain(self):
        self._multiply(times=self._random.randint(2, 8))

    def _loop(self):
        """Batches of short steps, some ended by a fetch, on a matrix that is then let go."""
        handle, expected = self._random.choice(self._held)
        for _ in range(self._random.randint(1, 4)):
            for _ in range(self._random.randint(1, 20)):
                handle, expected = 1 - handle.T, 1 - expected.T
            assert float(handle.sum()) == expected.sum(), f"the sum of {handle!r} is wrong"
            self.checks += 1
        self._hold(handle, expected)

    def _download(self):
        self._check(*self._random.choice(self._held))

    def _persist(self):
        handle, expected = self._random.choice(self._held)
        name = self._some_name()
        handle.T.persist(name)
        self._named[name] = expected.T

    def _check_named(self):
        if (name := self._some_name()) in self._named:
            self._check(self._session.matrix(name), self._named[name])

    def _name_again(self):
        if (name := self._some_name()) in self._named:
            second = self._some_name()
            self._session.matrix(name).persist(second)
            self._named[second] = self._named[name]

    def _read_while_replaced(self):
        if (name := self._some_name()) in self._named:
            self._hold(self._session.matrix(name), self._named[name])
            self._named[name] = self._array()
            self._session.upload(self._named[name], name)

    def _delete_named(self):
        if self._named.pop(name := self._some_name(), None) is not None:
            self._session.delete(name)
