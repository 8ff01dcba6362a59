"""Dependencies point down the layers only, as Bazel's own graph shows."""

import subprocess
from pathlib import Path

import pytest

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
