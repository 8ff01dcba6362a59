package(default_visibility = [
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "verify",
    srcs = [
        "by_entries.cc",
        "by_norms.cc",
        "given_factors.cc",
        "judgement.cc",
        "judgement.h",
        "vectors.cc",
        "vectors.h",
    ],
    hdrs = [
        "given_factors.h",
        "verify.h",
    ],
    deps = [
        "//core:check_strategy",
        "//core:verify_strategy",
        "//worker/device:probe_kernels",
        "//worker/linalg:gemm",
        "//worker/linalg/arrays:random",
        "//worker/linalg/factor:solve",
        "//worker/linalg/qr",
        "//worker/linalg/solve:least_squares",
        "//worker/linalg/solve:structure",
    ],
)
