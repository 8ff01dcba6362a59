package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "triangular",
    srcs = ["triangular.cc"],
    hdrs = ["triangular.h"],
    deps = [
        "//core:triangular_strategy",
        "//worker/linalg:redistribute",
    ],
)

cc_library(
    name = "condition",
    srcs = [
        "columns.cc",
        "condition.cc",
    ],
    hdrs = [
        "columns.h",
        "condition.h",
    ],
    deps = [
        ":triangular",
        "//core:host_copy",
        "//worker/device:careful_sums",
        "//worker/linalg:finite",
    ],
)

cc_library(
    name = "structure",
    srcs = ["structure.cc"],
    hdrs = ["structure.h"],
    deps = [
        ":condition",
        "//core:check_strategy",
        "//worker/device:lapack",
        "//worker/device:probe_kernels",
        "//worker/linalg/arrays:random",
    ],
)

cc_library(
    name = "least_squares",
    srcs = [
        "augmented_system.cc",
        "augmented_system.h",
        "doubled_residual.cc",
        "doubled_residual.h",
        "least_squares.cc",
        "seminormal.cc",
        "seminormal.h",
    ],
    hdrs = ["least_squares.h"],
    deps = [
        ":condition",
        "//core:least_squares_strategy",
        "//worker/linalg/qr",
    ],
)
