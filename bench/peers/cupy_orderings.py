"""Times CuPy's functions of one long vector: cupy_orderings.py LENGTH REPEATS NAME:DTYPE...

It is a program of its own, because the benchmarks' module `cuda` hides a package that CuPy needs.
"""

import importlib
import json
import statistics
import sys
import time


def main(length: str, repeats: str, *cases: str) -> None:
    cupy = importlib.import_module("cupy")
    for case in cases:
        name, dtype = case.split(":")
        x = cupy.random.default_rng(1).standard_normal(int(length), dtype=dtype)
        samples = []
        for _ in range(1 + int(repeats)):
            start = time.perf_counter()
            getattr(cupy, name)(x)
            cupy.cuda.Device().synchronize()
            samples.append(time.perf_counter() - start)
        print(json.dumps({"seconds": statistics.median(samples[1:])}))


if __name__ == "__main__":
    main(*sys.argv[1:])
