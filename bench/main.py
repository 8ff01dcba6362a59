"""Runs benchmarks beside their peers, and prints each row as it is measured."""

import argparse
import dataclasses
import importlib
import json
from pathlib import Path

from harness import Options

BENCHMARKS = ["gemm", "qr", "wire", "python", "files", "lbfgs", "durable", "algorithms"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--quick", action="store_true", help="small sizes; the figures mean little")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to measure")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also append the rows here")
    args = parser.parse_args()
    options = Options(args.device, args.quick, args.repeats, args.only)
    for name in args.names:
        for row in importlib.import_module(name).run(options):
            print(row, flush=True)
            if args.json:
                with args.json.open("a") as file:
                    print(json.dumps({"benchmark": name, **dataclasses.asdict(row)}), file=file)


if __name__ == "__main__":
    main()
