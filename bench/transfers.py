"""The Python SDK's transfers: on one host, over TCP, and around a whole product."""

import contextlib
import functools
import logging
import os
import secrets
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

import tilewise as tw
from harness import Options, Row, Timer, interleave, run_program, timed
from inputs import random_matrix
from service import WIRE_TARGET_CORES, as_if_remote, security_flags, service_over_tcp

_REUSED = "Download into an existing array"


def run(options: Options) -> Iterator[Row]:
    yield from _one_host(options)
    yield from _over_tcp(options, tls=False)
    yield from _over_tcp(options, tls=True)
    yield from _product(options)


def _host_matrix(options: Options) -> NDArray[Any]:
    n = 2048 if options.quick else 16384
    return random_matrix(n, n).T  # in NumPy's usual order


def _timed_keeping(make: Callable[[], object]) -> Timer:
    """Leaves the freeing of the result out of the time."""

    def timer() -> float:
        kept: list[object] = []
        return timed(lambda: kept.append(make()))()

    return timer


def _transfers(pool: tw.Session, host: NDArray[Any]) -> dict[str, Timer]:
    """Timers for each way. The matrix has made the trip once, and come back the same."""
    resident = [pool.upload(host)]
    out = np.full_like(host, np.nan)
    if not np.array_equal(resident[0].numpy(out), host):
        raise RuntimeError("the matrix came back changed")

    def upload() -> float:
        pool.delete(resident.pop())
        return timed(lambda: resident.append(pool.upload(host)))()

    return {
        "Upload": upload,
        "Download": _timed_keeping(lambda: resident[0].numpy()),
        _REUSED: timed(lambda: resident[0].numpy(out)),
    }


def _torch_copies(host: NDArray[Any]) -> dict[str, Timer]:
    import torch

    source = torch.from_numpy(host)
    resident, out = source.cuda(), source.clone()

    def upload() -> None:
        resident.copy_(source)
        torch.cuda.synchronize()

    # NumPy's new arrays have huge pages, which makes this faster than `resident.cpu()`.
    return {
        "Upload": timed(upload),
        "Download": _timed_keeping(lambda: torch.from_numpy(np.empty_like(host)).copy_(resident)),
        _REUSED: timed(lambda: out.copy_(resident)),
    }


def _numpy_copies(host: NDArray[Any]) -> dict[str, Timer]:
    out = host.copy()
    fresh = _timed_keeping(host.copy)
    return {"Upload": fresh, "Download": fresh, _REUSED: timed(lambda: np.copyto(out, host))}


def _one_host(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    place = f"{'32 MB' if options.quick else '2 GB'} on one host, {'GPU' if gpu else 'CPU'}"
    ways = [way for way in ("Upload", "Download", _REUSED) if options.wants(f"{way}, {place}")]
    if not ways:
        return
    host = _host_matrix(options)
    with tw.local(ranks=1, device="cuda") if gpu else tw.local(device="cpu") as pool:
        ours, theirs = _transfers(pool, host), (_torch_copies if gpu else _numpy_copies)(host)
        for way in ways:
            seconds = interleave({"ours": ours[way], "peer": theirs[way]}, options.repeats)
            yield Row(
                f"{way}, {place}",
                "GB/s",
                host.nbytes / 1e9 / seconds["ours"],
                "PyTorch" if gpu else "ndarray.copy",
                host.nbytes / 1e9 / seconds["peer"],
                at_least=1 if gpu else 0.4 if way == "Upload" else None,
            )


def _over_tcp(options: Options, tls: bool) -> Iterator[Row]:
    link = f"loopback {'TLS with a token' if tls else 'TCP'}, {options.cores} cores"
    names = {way: f"Python {way} over {link}" for way in ("upload", "download")}
    if not any(map(options.wants, names.values())):
        return
    host = _host_matrix(options)
    with contextlib.ExitStack() as stack:
        flags = []
        if tls:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            flags = security_flags(folder, token := secrets.token_hex())
            credentials = {"TILEWISE_TOKEN": token, "TILEWISE_TLS_CA": f"{folder}/cert"}
            stack.enter_context(mock.patch.dict(os.environ, credentials))
        stack.enter_context(as_if_remote())
        address = stack.enter_context(service_over_tcp(1, options.device, *flags))
        timers = _transfers(stack.enter_context(tw.connect(address)), host)
        ours = {"upload": timers["Upload"], "download": timers[_REUSED]}
        seconds = interleave(ours, options.repeats)
        lines = run_program("wire", "transfer", address, host.nbytes / 2**30, options.repeats)
    for way, name in names.items():
        yield Row(
            name,
            "GB/s",
            host.nbytes / 1e9 / seconds[way],
            "the C++ SDK",
            statistics.median(line["gb_per_second"] for line in lines if line["name"] == way),
            at_least=0.9 if options.cores >= WIRE_TARGET_CORES and not tls else None,
        )


def _product(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    n = 1024 if options.quick else 16384 if gpu else 4096
    if not options.wants(name := f"NumPy in, NumPy out, {'GPU' if gpu else 'CPU'} n={n}"):
        return
    a, b = np.vsplit(random_matrix(n, 2 * n).T, 2)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(
            tw.local(ranks=1, device="cuda") if gpu else tw.local(options.cores, device="cpu")
        )
        _check(a, b, pool.multiply(a, b).numpy())
        timers = {"ours": timed(lambda: pool.multiply(a, b).numpy()), "NumPy": timed(lambda: a @ b)}
        if not gpu:
            timers["dask.array"], chunk = stack.enter_context(_dask(a, b, options))
        seconds = interleave(timers, options.repeats)
    rates = {who: 2 * n**3 / 1e9 / took for who, took in seconds.items()}
    row = functools.partial(Row, name, "GFLOP/s", rates["ours"])
    yield row("NumPy", rates["NumPy"], at_least=4 if gpu else 0.9)
    if not gpu:
        yield row("dask.array", rates["dask.array"], at_least=1, note=f"chunks of {chunk}")


@contextlib.contextmanager
def _dask(a: NDArray[Any], b: NDArray[Any], options: Options) -> Iterator[tuple[Timer, str]]:
    """Yields a timer for the product on two workers at their best chunks, and those chunks."""
    import dask.array
    import distributed

    n = len(a)
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=max(options.cores // 2, 1),
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    )
    with cluster, distributed.Client(cluster) as client:

        def spread(matrix: NDArray[Any], rows: int, cols: int) -> Any:
            # Scattered, because arrays inside a graph would be hashed and pass the scheduler.
            bands = [np.hsplit(band, n // cols) for band in np.vsplit(matrix, n // rows)]
            futures = client.scatter([part for band in bands for part in band], hash=False)
            parts = (dask.array.from_delayed(part, (rows, cols), matrix.dtype) for part in futures)
            return dask.array.block([[next(parts) for _ in band] for band in bands])

        def product(edge: int, inner: int) -> Any:
            return (spread(a, edge, inner) @ spread(b, inner, edge)).compute()

        _check(a, b, product(n // 2, n))
        timers = {
            f"{edge}×{inner}": timed(functools.partial(product, edge, inner))
            for edge in (n // 2, n // 4)
            for inner in (n, edge)
        }
        trial = interleave(timers, 1)
        best = min(trial, key=trial.__getitem__)
        yield timers[best], best


def _check(a: NDArray[Any], b: NDArray[Any], product: NDArray[Any]) -> None:
    probe = np.random.default_rng(0).standard_normal(len(a))
    expected = a @ (b @ probe)
    if not np.linalg.norm(product @ probe - expected) <= 1e-12 * np.linalg.norm(expected):
        raise RuntimeError("the product is wrong")
