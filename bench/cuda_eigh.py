"""cuSOLVER's Hermitian eigensolvers, on a random matrix that is made on the GPU."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuda import DeviceArray, call, handle, solver_name
from harness import timed
from inputs import random_matrix

_TO_HOST, _ON_DEVICE = 2, 3
_PLAIN, _ADJOINT = 0, 2
_LOWER = 0
_BY_INDEX = 1002
_DATA_TYPES = {"float64": 1, "complex128": 5}
# Each column is a run of so many random numbers, from a random place.
_RANDOM_NUMBERS = 1 << 22


class Eigenproblem:
    """The lowest `vectors` eigenpairs, or all eigenvalues alone if that is 0."""

    def __init__(self, n: int, dtype: str, vectors: int) -> None:
        self._n, self._count, self._dtype = n, vectors or n, np.dtype(dtype)
        self._letter = "Z" if self._dtype.kind == "c" else "D"
        self._one, self._zero = (np.full(1, value, dtype).ctypes for value in (1, 0))
        self._bytes = ctypes.c_size_t(n * n * self._dtype.itemsize)
        self._a, self._v = DeviceArray(self._bytes.value), DeviceArray(self._bytes.value)
        self._w, self._info = DeviceArray(np.zeros(n)), DeviceArray(np.zeros(1, np.int32))
        self._fill()

        kind, real, order = _DATA_TYPES[dtype], _DATA_TYPES["float64"], ctypes.c_int64(n)
        head = handle("cusolverDnCreate"), handle("cusolverDnCreateParams"), int(vectors > 0)
        matrix, tail = (_LOWER, order, kind, self._v, order), (real, self._w, kind)
        if self._count == n:
            routine, arguments = "Xsyevd", [*head, *matrix, *tail]
        else:
            unused, found = np.zeros(1).ctypes, np.zeros(1, np.int64).ctypes
            span = unused, unused, ctypes.c_int64(1), ctypes.c_int64(vectors), found
            routine, arguments = "Xsyevdx", [*head, _BY_INDEX, *matrix, *span, *tail]
        self.name, self._routine = f"{solver_name()} {routine}", f"cusolverDn{routine}"
        device, host = ctypes.c_size_t(), ctypes.c_size_t()
        call(f"{self._routine}_bufferSize", *arguments, ctypes.byref(device), ctypes.byref(host))
        spaces = DeviceArray(device.value), device, np.empty(host.value, np.uint8).ctypes, host
        self._arguments = [*arguments, *spaces, self._info]

    def solve(self) -> float:
        """A Timer. Putting A back is not timed."""

        def run() -> None:
            call(self._routine, *self._arguments)
            call("cudaDeviceSynchronize")

        call("cudaMemcpy", self._v, self._a, self._bytes, _ON_DEVICE)
        call("cudaDeviceSynchronize")
        seconds = timed(run)()
        if info := self._info.download(1, np.int32)[0]:
            raise RuntimeError(f"{self._routine} gave info = {info}")
        return seconds

    def values(self) -> NDArray[Any]:
        return self._w.download(self._count, np.float64)

    def trace(self) -> float:
        diagonal, size = np.empty(self._n, self._dtype), self._dtype.itemsize
        sizes = size, (self._n + 1) * size, size, self._n
        near, far, width, height = map(ctypes.c_size_t, sizes)
        call("cudaMemcpy2D", diagonal.ctypes, near, self._a, far, width, height, _TO_HOST)
        return float(diagonal.real.sum())

    def norm(self) -> float:
        found, count = ctypes.c_double(), self._bytes.value // 8
        call("cublasDnrm2_v2", handle("cublasCreate_v2"), count, self._a, 1, ctypes.byref(found))
        return found.value

    def times_a(self, x: NDArray[Any]) -> NDArray[Any]:
        return self._times(_PLAIN, self._a, self._n, x)

    def times_v(self, x: NDArray[Any]) -> NDArray[Any]:
        return self._times(_PLAIN, self._v, self._count, x)

    def times_v_adjoint(self, x: NDArray[Any]) -> NDArray[Any]:
        return self._times(_ADJOINT, self._v, self._count, x)

    def _times(self, op: int, matrix: DeviceArray, cols: int, x: NDArray[Any]) -> NDArray[Any]:
        n, blas = self._n, handle("cublasCreate_v2")
        given, y = DeviceArray(x.astype(self._dtype)), DeviceArray(np.zeros(n, self._dtype))
        operands = self._one, matrix, n, given, 1, self._zero, y, 1
        call(f"cublas{self._letter}gemv_v2", blas, op, n, cols, *operands)
        return y.download(n if op == _PLAIN else cols, self._dtype)

    def _fill(self) -> None:
        """A = G + Gᴴ. Drawing all of G on the host would take longer than solving."""
        n, size = self._n, self._dtype.itemsize
        numbers = DeviceArray(random_matrix(_RANDOM_NUMBERS + n, 1, self._dtype.name))
        starts = np.random.default_rng(0).choice(_RANDOM_NUMBERS, n, replace=False)
        for j, start in enumerate(starts.tolist()):
            column, run = self._v.at(j * n * size), numbers.at(start * size)
            call("cudaMemcpy", column, run, ctypes.c_size_t(n * size), _ON_DEVICE)
        half, blas = (self._one, self._v, n), handle("cublasCreate_v2")
        call(f"cublas{self._letter}geam", blas, _PLAIN, _ADJOINT, n, n, *half, *half, self._a, n)
        call("cudaDeviceSynchronize")
