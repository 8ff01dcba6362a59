"""What a state directory costs: uploads beside the disk, and steps beside a service without one."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tilewise as tw
from harness import Options, Row, interleave, timed, timed_step
from service import service_over_tcp

_WRITE_BYTES = 2 << 20


def run(options: Options) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:

        def connect(*flags: str) -> tw.Session:
            address = stack.enter_context(service_over_tcp(1, options.device, *flags))
            return stack.enter_context(tw.connect(address))

        durable, scratch = connect(f"--state-dir={folder}/state"), connect()
        if options.wants("upload"):
            yield _upload(durable, scratch, Path(folder, "plain"), options)
        if options.wants("steps"):
            yield _steps(durable, scratch, options)


def _upload(durable: tw.Session, scratch: tw.Session, path: Path, options: Options) -> Row:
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
        "scratch": timed(lambda: scratch.upload(array, "a")),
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
        note=f"with no state directory {rates['scratch']:.2f}",
    )


def _steps(durable: tw.Session, scratch: tw.Session, options: Options) -> Row:
    order = 256 if options.quick else 8192 if options.device == "cuda" else 1024
    array = np.random.default_rng(0).random((order, order))
    timers = {}
    for name, session in {"durable": durable, "scratch": scratch}.items():
        a = session.upload(array, "a")
        timers[name] = timed_step(functools.partial(session.multiply, a, a))
    seconds = interleave(timers, 5 * options.repeats)
    return Row(
        f"resident steps, float64 product of order {order}",
        "ms",
        seconds["durable"] * 1e3,
        "no state directory",
        seconds["scratch"] * 1e3,
        at_most=1.03,
    )
