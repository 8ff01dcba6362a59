cc_library(
    name = "indexing",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//core/indexing",
        "//worker/device:index_kernels",
        "//worker/linalg",
        "//worker/linalg/arrays",
    ],
)
