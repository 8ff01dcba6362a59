cc_library(
    name = "arrays",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//core/arrays",
        "//core/expression",
        "//worker/device:array_kernels",
        "//worker/linalg",
    ],
)
