"""Bare calls of NVIDIA's libraries, from this process, as peers for the GPU benchmarks."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from harness import PIPELINED_STEPS, SHORT_STEP_SECONDS, Timer, timed

_HOST_TO_DEVICE = 1
_DEVICE_TO_HOST = 2
_ON_DEVICE = 3
_LIBRARIES = {"cuda": "libcudart.so.13", "cubl": "libcublas.so.13", "cuso": "libcusolver.so.12"}


@functools.cache
def _library(prefix: str) -> ctypes.CDLL:
    return ctypes.CDLL(_LIBRARIES[prefix])


def call(name: str, *arguments: object) -> None:
    if status := getattr(_library(name[:4]), name)(*arguments):
        raise RuntimeError(f"{name} failed with status {status}")


@functools.cache
def handle(create: str) -> ctypes.c_void_p:
    made = ctypes.c_void_p()
    call(create, ctypes.byref(made))
    return made


def _release(library: str) -> str:
    parts = [ctypes.c_int() for _ in range(3)]
    for index, part in enumerate(parts):
        call(f"{library}GetProperty", index, ctypes.byref(part))
    return ".".join(str(part.value) for part in parts)


def blas_name() -> str:
    """Names the release too, since later ones can emulate float64 themselves."""
    return f"cuBLAS {_release('cublas')}"


def solver_name() -> str:
    return f"cuSOLVER {_release('cusolver')}"


class DeviceArray:
    """A copy of a contiguous array on the GPU, or so many bytes. ctypes passes its pointer."""

    def __init__(self, array: NDArray[Any] | int) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        size = ctypes.c_size_t(array if isinstance(array, int) else array.nbytes)
        call("cudaMalloc", ctypes.byref(self._as_parameter_), size)
        if not isinstance(array, int):
            call("cudaMemcpy", self, ctypes.c_void_p(array.ctypes.data), size, _HOST_TO_DEVICE)

    def at(self, offset: int) -> ctypes.c_void_p:
        return ctypes.c_void_p((self._as_parameter_.value or 0) + offset)

    def download(self, count: int, dtype: DTypeLike) -> NDArray[Any]:
        array = np.empty(count, dtype)
        call("cudaMemcpy", array.ctypes, self, ctypes.c_size_t(array.nbytes), _DEVICE_TO_HOST)
        return array

    def __del__(self) -> None:
        call("cudaFree", self)


def timer(enqueue: Callable[[], object]) -> Timer:
    """Times work on the GPU by the rule for our own steps: short calls go ten at a time."""

    def run(count: int) -> None:
        for _ in range(count):
            enqueue()
        call("cudaDeviceSynchronize")

    run(1)
    count = PIPELINED_STEPS if timed(lambda: run(1))() < SHORT_STEP_SECONDS else 1
    return lambda: timed(lambda: run(count))() / count


def gemm(mode: str, n: int, dtype: str, a: DeviceArray, b: DeviceArray, c: DeviceArray) -> Timer:
    name = {"float64": "cublasDgemm_v2", "complex128": "cublasZgemm_v2"}[dtype]
    ops = ["NTC".index(letter) for letter in mode]
    one, zero = (np.full(1, value, dtype).ctypes for value in (1, 0))
    blas = handle("cublasCreate_v2")
    return timer(lambda: call(name, blas, *ops, n, n, n, one, a, n, b, n, zero, c, n))


def _with_workspace(name: str, *arguments: object, unsized: int = 0) -> Callable[[], None]:
    """A cuSOLVER call. Its `_bufferSize` does not take the last `unsized` arguments."""
    solver = handle("cusolverDnCreate")
    size = ctypes.c_int()
    call(f"{name}_bufferSize", solver, *arguments[: len(arguments) - unsized], ctypes.byref(size))
    work, info = DeviceArray(np.empty(size.value)), DeviceArray(np.zeros(1, np.int32))
    return lambda: call(name, solver, *arguments, work, size, info)


class Householder:
    """cuSOLVER's QR of a float64 matrix."""

    def __init__(self, a: NDArray[np.float64]) -> None:
        m, n = self._shape = a.shape
        self._size = ctypes.c_size_t(a.nbytes)
        self._a, self._vectors = DeviceArray(a), DeviceArray(a)
        self._tau = DeviceArray(np.empty(n))
        self._geqrf = _with_workspace(
            "cusolverDnDgeqrf", m, n, self._vectors, m, self._tau, unsized=1
        )
        self.geqrf()

    def geqrf(self) -> float:
        """A Timer. Putting A back is not timed."""
        call("cudaMemcpy", self._vectors, self._a, self._size, _ON_DEVICE)
        call("cudaDeviceSynchronize")
        return timed(self._factor)()

    def _factor(self) -> None:
        self._geqrf()
        call("cudaDeviceSynchronize")

    def ormqr(self, mode: str, c: DeviceArray, shape: tuple[int, ...]) -> Timer:
        m, k = self._shape
        flags = "LR".index(mode[0]), "NT".index(mode[1])
        operands = self._vectors, m, self._tau, c, shape[0]
        return timer(_with_workspace("cusolverDnDormqr", *flags, *shape, k, *operands))


class PolarSvd:
    """cuSOLVER's SVD through the polar decomposition, of a float64 matrix that is not wide."""

    def __init__(self, a: NDArray[np.float64]) -> None:
        self._size, self._count = ctypes.c_size_t(a.nbytes), a.shape[1]
        self._a, self._work, self._s = (
            DeviceArray(a),
            DeviceArray(a.nbytes),
            DeviceArray(a[0].nbytes),
        )
        m, n = map(ctypes.c_int64, a.shape)
        u, v = DeviceArray(a.nbytes), DeviceArray(a[0].nbytes * self._count)
        vectors, economy, real = 1, 1, 1
        head = handle("cusolverDnCreate"), handle("cusolverDnCreateParams"), vectors, economy, m, n
        operands = *head, real, self._work, m, real, self._s, real, u, m, real, v, n, real
        device, host = ctypes.c_size_t(), ctypes.c_size_t()
        call("cusolverDnXgesvdp_bufferSize", *operands, ctypes.byref(device), ctypes.byref(host))
        spaces = DeviceArray(device.value), device, np.empty(host.value, np.uint8).ctypes, host
        self._arguments = *operands, *spaces, DeviceArray(4), np.zeros(1).ctypes

    def solve(self) -> float:
        """A Timer. Putting A back is not timed."""

        def run() -> None:
            call("cusolverDnXgesvdp", *self._arguments)
            call("cudaDeviceSynchronize")

        call("cudaMemcpy", self._work, self._a, self._size, _ON_DEVICE)
        call("cudaDeviceSynchronize")
        return timed(run)()

    def values(self) -> NDArray[Any]:
        return self._s.download(self._count, np.float64)


class Square:
    """Timers for routines on a square float64 matrix. Putting the matrix back is not timed."""

    def __init__(self, a: NDArray[np.float64]) -> None:
        self._n = len(a)
        self._size = ctypes.c_size_t(a.nbytes)
        self._a, self._work = DeviceArray(a), DeviceArray(a)

    def potrf(self, uplo: str, b: NDArray[np.float64] | None = None) -> Timer:
        """With `b`, potrs follows."""
        n, part, solver = self._n, "LU".index(uplo), handle("cusolverDnCreate")
        factor = _with_workspace("cusolverDnDpotrf", part, n, self._work, n)
        if b is None:
            return self._timer(factor)
        x, info = DeviceArray(b), DeviceArray(np.zeros(1, np.int32))

        def solve() -> None:
            factor()
            call("cusolverDnDpotrs", solver, part, n, b.shape[1], self._work, n, x, n, info)

        return self._timer(solve, (x, DeviceArray(b), ctypes.c_size_t(b.nbytes)))

    def getrf(self, b: NDArray[np.float64] | None = None) -> Timer:
        """With `b`, getrs follows."""
        n, solver, size = self._n, handle("cusolverDnCreate"), ctypes.c_int()
        call("cusolverDnDgetrf_bufferSize", solver, n, n, self._work, n, ctypes.byref(size))
        space = DeviceArray(8 * size.value)
        pivots, info = (DeviceArray(np.zeros(count, np.int32)) for count in (n, 1))

        def factor() -> None:
            call("cusolverDnDgetrf", solver, n, n, self._work, n, space, pivots, info)

        if b is None:
            return self._timer(factor)
        x = DeviceArray(b)

        def solve() -> None:
            factor()
            call("cusolverDnDgetrs", solver, 0, n, b.shape[1], self._work, n, pivots, x, n, info)

        return self._timer(solve, (x, DeviceArray(b), ctypes.c_size_t(b.nbytes)))

    def syrk(self) -> Timer:
        """The lower triangle of AᵀA."""
        n, blas = self._n, handle("cublasCreate_v2")
        one, zero = np.ones(1).ctypes, np.zeros(1).ctypes
        return timer(
            lambda: call("cublasDsyrk_v2", blas, 0, 1, n, n, one, self._a, n, zero, self._work, n)
        )

    def _timer(self, enqueue: Callable[[], None], *more: tuple[object, ...]) -> Timer:
        """Each of `more` is an array that the call overwrites, its original and its size."""

        def run() -> None:
            enqueue()
            call("cudaDeviceSynchronize")

        def once() -> float:
            for copy in (self._work, self._a, self._size), *more:
                call("cudaMemcpy", *copy, _ON_DEVICE)
            call("cudaDeviceSynchronize")
            return timed(run)()

        once()
        return once
