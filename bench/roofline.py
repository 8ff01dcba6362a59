"""float64 products of growing depth on a GPU, under the roof that cuBLAS and a device copy set."""

import ctypes
import functools
from collections.abc import Iterator

import cuda
import tilewise as tw
from harness import Options, Point, Row, interleave, timed_step
from inputs import random_matrix

_ON_DEVICE = 3


def run(options: Options) -> Iterator[Row]:
    if options.device != "cuda":
        return
    n = 1024 if options.quick else 16384
    x, y, z = (cuda.DeviceArray(host) for host in [random_matrix(n, n)] * 3)
    size = ctypes.c_size_t(8 * n * n)
    roofs = {
        "copy": cuda.timer(lambda: cuda.call("cudaMemcpyAsync", z, x, size, _ON_DEVICE, None)),
        "gemm": cuda.gemm("NN", n, "float64", x, y, z),
    }
    seconds = interleave(roofs, options.repeats)
    bandwidth, peak = 16 * n * n / seconds["copy"], 2 * n**3 / seconds["gemm"]
    with tw.local(ranks=1, device="cuda") as pool:
        a = pool.random((n, n), seed=1)
        for width in (4**power for power in range(8) if 4**power <= n):
            if not options.wants(name := f"Product {n}×{n} by {n}×{width}"):
                continue
            step = functools.partial(pool.multiply, a, pool.random((n, width), seed=2))
            flops = 2 * n * n * width
            intensity = flops / (8 * n * (n + 2 * width))
            rate = flops / interleave({"ours": timed_step(step)}, options.repeats)["ours"]
            roof = min(peak, bandwidth * intensity)
            point = Point("roofline", "product", intensity)
            yield Row(name, "TFLOP/s", rate / 1e12, "the roof", roof / 1e12, point=point)
