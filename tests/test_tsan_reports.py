"""Which TSan reports fail a sanitized run."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "tools/tsan_reports.py"
GRPC = "grpc::Server::SyncRequest::Run() <null> (libgrpc++.so.1.78+0x72e32)"
VECTOR = "std::vector<grpc::Slice, std::allocator<grpc::Slice> >::clear() <null> (gateway+0x1)"
OURS = "bool tilewise::server::(anonymous namespace)::Pop<int>(int) <null> (gateway+0x2)"
MESSAGE = "tilewise::v1::Job::Clear() <null> (gateway+0x3)"
ABSEIL = "absl::Cord::Append() <null> (libabsl_cord.so.2601.0.0+0x9915)"
OPENSSL = "WPACKET_memcpy <null> (libssl.so.3+0x24c69)"


@pytest.mark.parametrize(
    ("kind", "first", "second", "fails"),
    [
        ("data race", [VECTOR, OURS, GRPC], [MESSAGE, OURS, GRPC], True),
        ("data race", [OURS], ["[failed to restore the stack]"], True),
        ("data race", [ABSEIL, OURS], [OURS], True),
        ("heap-use-after-free", [GRPC], [OURS], True),
        ("data race", [OURS, GRPC], [MESSAGE, GRPC], False),
        ("data race", [VECTOR, GRPC, OURS], [OURS], False),
        ("data race", [ABSEIL], [OURS], False),
        ("data race", [OPENSSL], [OPENSSL], False),
    ],
)
def test_only_races_with_a_library_are_excused(tmp_path, kind, first, second, fails):
    stacks = ("".join(f"    #{k} {f}\n" for k, f in enumerate(s)) for s in (first, second))
    report = f"WARNING: ThreadSanitizer: {kind} (pid=1)\n" + "\n".join(stacks) + "\nSUMMARY:"
    (tmp_path / "report.1").write_text(report)
    run = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True)
    assert run.returncode == fails
    assert run.stdout.endswith(f"{int(fails)} of 1 TSan reports concern Tilewise\n")
