"""Dependencies point down the layers only, as Bazel's own graph shows."""

import re
import subprocess
from pathlib import Path

import pytest

from tilewise.v1.job_pb2 import Step

DEV = Path(__file__).parents[1] / "dev"
GRPC = "@conda//:grpc"
VENDORS = "@conda//:mpi + @conda//:openblas + @cuda//:all"
UPPER = "//tests/... + //bench/..."

FORBIDDEN = {
    "//proto/...": f"//core/... + //client/... + //server/... + //worker/... + {UPPER}",
    "//core/...": f"//client/... + //server/... + //worker/... + {UPPER} + {GRPC} + {VENDORS}",
    "//client/...": f"//server/... + //worker/... + {UPPER} + {VENDORS}",
    "//server/...": f"//client/... + //worker/... + {UPPER} + {VENDORS}",
    "//worker/...": f"//client/... + //server/... + {UPPER}",
    "//worker/linalg/...": f"//worker/runtime/... + //proto/... + {GRPC} + {VENDORS}",
    "//worker/comm/...": "//worker/runtime/... + //worker/linalg/... + //proto/...",
    "//worker/device/...": "//worker/runtime/... + //worker/linalg/... + //worker/comm/...",
}


def reached(layer, targets):
    # Plain `query` would follow branches of select() that need rules from the network.
    query = [DEV, "bazel", "cquery", "--noimplicit_deps", f"deps({layer}) intersect ({targets})"]
    found = subprocess.run(query, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [line.split()[0] for line in found.splitlines()]


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_a_layer_reaches_nothing_above_or_beside_it(layer):
    assert reached(layer, FORBIDDEN[layer]) == []


def test_the_query_sees_real_dependencies():
    assert reached("//server/...", GRPC) == [GRPC]


def operations_named_in(path):
    fields = Step.DESCRIPTOR.oneofs_by_name["operation"].fields
    names = "|".join(field.name for field in fields)
    # `InspectFiles` returns a LoadNpy.
    types = "|".join(field.message_type.name for field in fields if field.name != "load_npy")
    uses = rf'\b(?:has_|mutable_)(?:{names})\(|\.(?:{names})\(\)|"(?:{names})"|v1::(?:{types})\b'
    # The link's commands have a `put` of their own, for tiles.
    return re.findall(rf"(?<!command\.)(?:{uses})", path.read_text())


def test_the_gateway_names_no_operation():
    sources = [path for path in DEV.with_name("server").rglob("*") if path.suffix in (".h", ".cc")]
    assert {path: found for path in sources if (found := operations_named_in(path))} == {}
    assert sources
    assert operations_named_in(DEV.parent / "core/plan/step_traits.cc")
