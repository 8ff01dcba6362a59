"""Runs benchmarks beside their peers, and prints each row as it is measured."""

import argparse
import importlib
import subprocess
from pathlib import Path

import results
from harness import Options

BENCHMARKS = [
    "loops",
    "programs",
    "gemm",
    "sycl",
    "emulation",
    "streaming",
    "scale",
    "roofline",
    "qr",
    "solvers",
    "eigh",
    "wire",
    "files",
    "lbfgs",
    "durable",
    "jobs",
    "algorithms",
]


def machine(options: Options) -> str:
    if options.device == "cpu":
        return f"{options.cores} cores"
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader", "--id=0"]
    return subprocess.check_output(query, text=True).removeprefix("NVIDIA ").split()[0]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", choices=BENCHMARKS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--quick", action="store_true", help="small sizes; the figures mean little")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to measure")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also append the rows here")
    parser.add_argument(
        "--record",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="put these rows, and those of files from --json, into docs/performance.md",
    )
    args = parser.parse_args()
    if not args.names and args.record is None:
        parser.error("name a benchmark, or give --record")
    options = Options(args.device, args.quick, args.repeats, args.only)
    measured = [result for path in args.record or [] for result in results.read(path)]
    for name in args.names:
        for row in importlib.import_module(name).run(options):
            print(row, flush=True)
            measured.append(results.Result(name, machine(options), row))
            if args.json:
                with args.json.open("a") as file:
                    file.write(measured[-1].line())
    if args.record is not None:
        importlib.import_module("report").write(results.record(measured))


if __name__ == "__main__":
    main()
