package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "update",
    srcs = ["update.cc"],
    hdrs = ["update.h"],
    deps = [
        "//core:factor_strategy",
        "//worker/linalg:redistribute",
        "//worker/linalg/emulation",
    ],
)

cc_library(
    name = "gram",
    srcs = ["gram.cc"],
    hdrs = ["gram.h"],
    deps = [
        ":update",
        "//core:gram_strategy",
        "//worker/device:factor_kernels",
        "//worker/linalg:gemm",
    ],
)

cc_library(
    name = "solve",
    srcs = [
        "cholesky.cc",
        "look_ahead.h",
        "lu.cc",
        "lu.h",
        "lu_condition.cc",
        "lu_condition.h",
        "scaling.cc",
        "solve.cc",
    ],
    hdrs = [
        "cholesky.h",
        "scaling.h",
        "solve.h",
    ],
    deps = [
        ":update",
        "//worker/device:factor_kernels",
        "//worker/linalg:gemm",
        "//worker/linalg/solve:condition",
        "//worker/linalg/solve:structure",
    ],
)
