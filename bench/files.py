"""Matrix files: loads beside SciPy, h5py and Zarr, and a client's memory during a load."""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import scipy.sparse
import zarr

import tilewise as tw
from harness import Options, Row, interleave, run_program, timed

# Runs a command and prints its peak memory. A child of the benchmark would start with its peak.
PEAK_KIB = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
LOAD = (
    "import sys, tilewise\nwith tilewise.connect(sys.argv[1]) as s: s.load(sys.argv[2], name='x')"
)


def run(options: Options) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for layout in ("array", "coordinate"):
            yield from _matrix_market(options, Path(folder, "a.mtx"), layout)
        yield from _client_memory(options, Path(folder, "a.npy"), _write_npy)
        yield from _client_memory(options, Path(folder, "a.mtx"), _write_coordinates)
    for kind, suffix, open_array in (
        ("contiguous HDF5", ".h5", _open_hdf5),
        ("Zarr with its default chunks and Zstandard", ".zarr", _open_zarr),
    ):
        with tempfile.TemporaryDirectory() as folder:
            yield from _array_file(options, kind, Path(folder, f"a{suffix}"), open_array)


def _matrix_market(options: Options, path: Path, layout: str) -> Iterator[Row]:
    n = 1200 if options.quick else 3000
    names = {sdk: f"Matrix Market {layout} text, n = {n}, {sdk}" for sdk in ("C++", "Python")}
    if not any(map(options.wants, names.values())):
        return
    generator = np.random.default_rng(0)
    matrix = generator.standard_normal((n, n))
    if layout == "coordinate":
        matrix[generator.random((n, n)) < 0.5] = 0
    listed = matrix if layout == "array" else scipy.sparse.csc_array(matrix)
    scipy.io.mmwrite(path, listed, symmetry="general")
    expected = float(matrix.sum())

    def check(total: float) -> None:
        if not math.isclose(total, expected, abs_tol=1e-6):
            raise RuntimeError(f"the elements add up to {total}, not {expected}")

    def in_cpp() -> float:
        (report,) = run_program("read-matrix", path)
        check(report["sum"])
        return float(report["seconds"])

    with tw.local(ranks=1, device="cpu") as pool:
        timers = {
            "C++": in_cpp,
            "Python": timed(lambda: check(float(pool.load(path).sum()))),
            "SciPy": timed(lambda: scipy.io.mmread(path, spmatrix=False)),
        }
        for timer in timers.values():
            timer()
        seconds = interleave(timers, options.repeats)
    size = path.stat().st_size / 1e6
    sparse = ["SciPy's result stays sparse"] if layout == "coordinate" else []
    for sdk, name in names.items():
        note = "; ".join(sparse + (["ours ends on the pool"] if sdk == "Python" else []))
        ours, theirs = size / seconds[sdk], size / seconds["SciPy"]
        yield Row(name, "MB/s", ours, "scipy.io.mmread", theirs, at_least=0.8, note=note)


def _write_npy(path: Path, rows: int, cols: int) -> None:
    band = np.random.default_rng(0).standard_normal((256, cols))
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (rows, cols)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(rows // len(band)):
            file.write(band.data)


def _write_coordinates(path: Path, rows: int, cols: int) -> None:
    """One element in fifty, in no order."""
    generator = np.random.default_rng(0)
    count = rows * cols // 50
    places = (generator.integers(0, rows, count), generator.integers(0, cols, count))
    matrix = scipy.sparse.coo_array((generator.standard_normal(count), places), (rows, cols))
    scipy.io.mmwrite(path, matrix, symmetry="general")


def _client_memory(
    options: Options, path: Path, write: Callable[[Path, int, int], None]
) -> Iterator[Row]:
    rows, cols = _large_shape(options)
    work = f"Client memory, loading {rows * cols * 8 >> 20} MiB from {path.suffix}"
    names = {sdk: f"{work}, {sdk}" for sdk in ("CLI", "Python")}
    if not any(map(options.wants, names.values())):
        return
    write(path, rows, cols)
    with tw.local(ranks=1, device="cuda" if options.device == "cuda" else "cpu") as pool:
        commands = {
            "CLI": ["tilewise", "put", os.fspath(path), "x", f"--server={pool.address}"],
            "Python": [sys.executable, "-c", LOAD, pool.address, os.fspath(path)],
        }
        for sdk, name in names.items():
            peak = _peak_mib(commands[sdk])
            if pool.matrix("x").shape != (rows, cols):
                raise RuntimeError("the file did not load")
            pool.delete("x")
            yield Row(name, "MiB", peak, at_most=512)


def _large_shape(options: Options) -> tuple[int, int]:
    return (8192, 8192) if options.quick else (32768, 16384)


def _peak_mib(command: list[str]) -> float:
    return int(subprocess.check_output([sys.executable, "-c", PEAK_KIB, *command])) / 1024


@contextmanager
def _open_hdf5(path: Path, new_shape: tuple[int, int] | None) -> Iterator[Any]:
    with h5py.File(path, "w" if new_shape else "r") as file:
        yield file.create_dataset("x", new_shape, "f8") if new_shape else file["x"]


def _open_zarr(path: Path, new_shape: tuple[int, int] | None) -> AbstractContextManager[Any]:
    if new_shape:
        return nullcontext(zarr.create_array(path, shape=new_shape, dtype="f8"))
    return nullcontext(zarr.open_array(path, mode="r"))


def _array_file(
    options: Options,
    kind: str,
    path: Path,
    open_array: Callable[[Path, tuple[int, int] | None], AbstractContextManager[Any]],
) -> Iterator[Row]:
    """A file that its own library wrote, in the page cache, beside that library's `array[:]`."""
    rows, cols = _large_shape(options)
    size = rows * cols * 8
    rate = f"Loading {size >> 20} MiB from {kind}, Python"
    memory = f"Client memory, loading {size >> 20} MiB from {path.suffix}, Python"
    if not options.wants(rate) and not options.wants(memory):
        return
    band = np.random.default_rng(0).standard_normal((2048, cols))
    with open_array(path, (rows, cols)) as array:
        for row in range(0, rows, len(band)):
            array[row : row + len(band)] = band
    os.sync()
    expected = float(band.sum()) * (rows // len(band))

    def plain_read() -> Any:
        with open_array(path, None) as array:
            return array[:]

    with tw.local(ranks=1, device="cuda" if options.device == "cuda" else "cpu") as pool:

        def check_and_delete() -> None:
            if not math.isclose(total := float(pool.matrix("x").sum()), expected, abs_tol=1e-3):
                raise RuntimeError(f"the elements add up to {total}, not {expected}")
            pool.delete("x")
            pool.status()

        def load() -> float:
            seconds = timed(lambda: pool.load(path, name="x"))()
            check_and_delete()
            return seconds

        def peer() -> float:
            kept = []  # Freeing the array is not timed, as deleting ours is not.
            return timed(lambda: kept.append(plain_read()))()

        peak = _peak_mib([sys.executable, "-c", LOAD, pool.address, os.fspath(path)])
        check_and_delete()
        seconds = interleave({"ours": load, "peer": peer}, options.repeats)
    ours, theirs = (size / 1e9 / seconds[who] for who in ("ours", "peer"))
    yield Row(rate, "GB/s", ours, "array[:]", theirs, at_least=0.8, note="ours ends on the pool")
    yield Row(memory, "MiB", peak, at_most=476)  # 500 MB
