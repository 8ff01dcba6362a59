"""Matrix files: Matrix Market text beside SciPy, and a client's memory while it loads a file."""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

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
    rows, cols = (8192, 8192) if options.quick else (32768, 16384)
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
            kib = int(subprocess.check_output([sys.executable, "-c", PEAK_KIB, *commands[sdk]]))
            if pool.matrix("x").shape != (rows, cols):
                raise RuntimeError("the file did not load")
            pool.delete("x")
            yield Row(name, "MiB", kib / 1024, at_most=512)
