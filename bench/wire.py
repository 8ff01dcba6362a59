"""The C++ SDK's transfers through the gateway, beside one bare gRPC stream with no relay."""

import statistics
from collections.abc import Iterator

from harness import Options, Row, run_program
from service import WIRE_TARGET_CORES, as_if_remote, service_over_tcp


def run(options: Options) -> Iterator[Row]:
    gib = 0.125 if options.quick else 4
    with service_over_tcp(1, options.device) as address, as_if_remote():
        lines = run_program("wire", "transfer", address, gib, options.repeats)

    def rate(name: str) -> float:
        return statistics.median(
            float(line["gb_per_second"]) for line in lines if line["name"] == name
        )

    for way in ("upload", "download"):
        work = f"C++ {way}, {gib} GiB, {options.cores} cores, loopback TCP"
        if options.cores >= WIRE_TARGET_CORES:
            yield Row(
                work,
                "GB/s",
                rate(way),
                at_least=6,
                note=f"one bare stream {rate(f'bare_{way}'):.2f}",
            )
        else:
            yield Row(work, "GB/s", rate(way), "one bare stream", rate(f"bare_{way}"), at_least=0.5)
