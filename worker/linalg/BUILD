cc_library(
    name = "linalg",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//core/cost",
        "//core/expression:careful_sums",
        "//core/host:host_copy",
        "//worker/comm",
        "//worker/device",
        "//worker/device:lapack",
    ],
)
