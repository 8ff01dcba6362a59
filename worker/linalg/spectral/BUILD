cc_library(
    name = "spectral",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//core/spectral",
        "//worker/device:host_svd",
        "//worker/device:spectral_kernels",
        "//worker/linalg/householder",
    ],
)
