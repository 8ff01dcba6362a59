"""What a shared service costs: a state directory, TLS and tokens, beside a service with none."""

import contextlib
import functools
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import tilewise as tw
from harness import Options, Pending, Row, Timer, interleave, timed, timed_step
from service import as_if_remote, security_flags, service_over_tcp

_WRITE_BYTES = 2 << 20


def run(options: Options) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)

        def serve(*flags: str) -> str:
            return stack.enter_context(service_over_tcp(1, options.device, *flags))

        token = secrets.token_hex()
        address = serve(f"--state-dir={folder}/shared", *security_flags(folder, token))
        with as_if_remote():
            shared = stack.enter_context(tw.connect(address, token, tls_ca=folder / "cert"))
        plain = stack.enter_context(tw.connect(serve()))
        durable = stack.enter_context(tw.connect(serve(f"--state-dir={folder}/durable")))
        if options.wants("upload"):
            yield _upload(durable, shared, plain, folder / "plain", options)
        if options.wants("L-BFGS"):
            yield _lbfgs_iteration(durable, plain, options)
        for work, prepare in _resident_work(options).items():
            if options.wants(work):
                timers = {
                    "shared": timed_step(prepare(shared)),
                    "plain": timed_step(prepare(plain)),
                }
                seconds = interleave(timers, 5 * options.repeats)
                yield Row(
                    f"{work}, with a state directory, TLS and tokens",
                    "ms",
                    seconds["shared"] * 1e3,
                    "with none",
                    seconds["plain"] * 1e3,
                    at_most=1.03,
                )


def _resident_work(options: Options) -> dict[str, Callable[[tw.Session], Callable[[], Pending]]]:
    """Each uploads its operand to a session, and returns what submits its step."""
    order = 256 if options.quick else 8192 if options.device == "cuda" else 4096
    array = np.random.default_rng(0).random((order, order))

    def product(session: tw.Session) -> Callable[[], Pending]:
        a = session.upload(array)
        return functools.partial(session.multiply, a, a)

    def qr(session: tw.Session) -> Callable[[], Pending]:
        return functools.partial(session.qr, session.upload(array))

    return {
        f"resident steps, float64 product of order {order}": product,
        f"resident steps, float64 QR of order {order}": qr,
    }


def _lbfgs_iteration(durable: tw.Session, plain: tw.Session, options: Options) -> Row:
    """A state directory gets each pair before its push returns."""
    n = 10**4 if options.quick else 10**6
    vector = np.random.default_rng(0).random(n)

    def iteration(session: tw.Session) -> Timer:
        history, step = session.lbfgs(n), session.upload(vector)

        def push_and_solve() -> None:
            history.push(step * 1.5, step * 3)
            history.solve(step).wait()

        return timed(push_and_solve)

    timers = {"durable": iteration(durable), "plain": iteration(plain)}
    seconds = interleave(timers, 10 * options.repeats)
    work = f"L-BFGS push and solve, n={n}, with a state directory"
    return Row(work, "ms", seconds["durable"] * 1e3, "with none", seconds["plain"] * 1e3)


def _upload(
    durable: tw.Session, shared: tw.Session, plain: tw.Session, path: Path, options: Options
) -> Row:
    array = np.random.default_rng(0).random((1024 if options.quick else 16384, 8192))
    data = array.reshape(-1).view(np.uint8)

    def write() -> None:
        with path.open("xb", buffering=0) as file:
            for start in range(0, data.size, _WRITE_BYTES):
                file.write(data[start : start + _WRITE_BYTES].data)
            os.fsync(file.fileno())

    def disk() -> float:
        seconds = timed(write)()
        path.unlink()
        return seconds

    timers = {
        "durable": timed(lambda: durable.upload(array, "a")),
        "disk": disk,
        "shared": timed(lambda: shared.upload(array, "a")),
        "plain": timed(lambda: plain.upload(array, "a")),
    }
    rates = {
        name: array.nbytes / s / 1e9 for name, s in interleave(timers, options.repeats).items()
    }
    return Row(
        f"named upload from Python, {array.nbytes / 2**30:g} GiB, {options.cores} cores",
        "GB/s",
        rates["durable"],
        "write and fsync",
        rates["disk"],
        note=f"over TLS with tokens {rates['shared']:.2f}; no state directory {rates['plain']:.2f}",
    )
