cc_library(
    name = "factor",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//core/factor",
        "//worker/device:probe_kernels",
        "//worker/linalg/arrays",
        "//worker/linalg/product",
    ],
)
