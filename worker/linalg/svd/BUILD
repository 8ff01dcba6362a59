package(default_visibility = [
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "svd",
    srcs = [
        "small_factor.cc",
        "small_factor.h",
        "svd.cc",
    ],
    hdrs = ["svd.h"],
    deps = [
        "//core:svd_strategy",
        "//worker/device:host_svd",
        "//worker/linalg:gemm",
        "//worker/linalg/arrays:random",
        "//worker/linalg/qr",
        "//worker/linalg/solve:condition",
    ],
)
