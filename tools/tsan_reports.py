"""tsan_reports.py FOLDER: prints its TSan reports that concern Tilewise, and fails if any does.

TSan cannot see the locks inside gRPC, so it takes whatever gRPC hands over for a race. A
suppression matches any frame of a stack, and would also hide every race below an RPC handler. So
this keeps a data race unless a library made one of its two accesses.
"""

import re
import sys
from pathlib import Path

_REPORT = re.compile(r"(?:WARNING|ERROR|FATAL): ThreadSanitizer: ")
_FRAME = re.compile(r"^ +#\d+ (.*)$", re.MULTILINE)
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_OURS = re.compile(r"tilewise::(?!internal::|v1::)")  # generated messages act for their caller
_LIBRARY = re.compile(r"\(lib(?:grpc|gpr|ssl|crypto)[^ ]*\)$")


def function_name(frame: str) -> str:
    frame, count = frame.replace("(anonymous namespace)::", ""), 1
    while count:
        frame, count = _TEMPLATE_ARGUMENTS.subn("", frame)
    return frame.split("(")[0].strip().split(" ")[-1]


def made_by_library(access: str) -> bool:
    for frame in _FRAME.findall(access):
        name = function_name(frame)
        if _OURS.match(name):
            return False
        if name.startswith("grpc") or _LIBRARY.search(frame):
            return True
    return "(libabsl" in access  # with no frame of ours, on one of gRPC's threads


def concerns_us(report: str) -> bool:
    if not report.startswith("data race"):
        return True
    whole = "SUMMARY:" in report  # tests kill gateways, also in the middle of a report
    return whole and not any(map(made_by_library, report.split("\n\n")[:2]))


def main(folder: Path) -> int:
    texts = (path.read_text() for path in folder.glob("report.*"))
    reports = [r for text in texts for r in _REPORT.split(text)[1:]]
    ours = [report for report in reports if concerns_us(report)]
    print(*ours, f"{len(ours)} of {len(reports)} TSan reports concern Tilewise", sep="\n")
    return 1 if ours else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
