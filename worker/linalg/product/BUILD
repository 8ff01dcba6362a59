cc_library(
    name = "product",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//core/expression",
        "//core/product",
        "//worker/device:array_kernels",
        "//worker/device:factor_kernels",
        "//worker/device:tensor_kernels",
        "//worker/linalg",
    ],
)
