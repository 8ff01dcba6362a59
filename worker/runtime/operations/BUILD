package(default_visibility = [
    "//tests:__subpackages__",
    "//worker/runtime:__pkg__",
])

# Every family of operations. Each adds itself to a table, so each is always linked.
cc_library(
    name = "operations",
    deps = [
        ":arrays",
        ":blas",
        ":cyclic",
        ":files",
        ":householder",
        ":least_squares",
        ":solve",
        ":svd",
        ":triangular",
    ],
)

cc_library(
    name = "arrays",
    srcs = ["arrays.cc"],
    deps = [
        "//worker/linalg/arrays",
        "//worker/runtime:steps",
    ],
    alwayslink = True,
)

cc_library(
    name = "verify",
    srcs = ["verify.cc"],
    hdrs = [
        "fields.h",
        "verify.h",
    ],
    deps = [
        "//worker/linalg/verify",
        "//worker/runtime:steps",
    ],
)

cc_library(
    name = "blas",
    srcs = [
        "copy.cc",
        "multiply.cc",
    ],
    deps = [
        ":verify",
        "//core:product_strategy",
        "//worker/linalg:gemm",
        "//worker/linalg:redistribute",
        "//worker/linalg/factor:gram",
        "//worker/runtime:steps",
    ],
    alwayslink = True,
)

cc_library(
    name = "files",
    srcs = [
        "load_npy.cc",
        "npy_staging.cc",
        "npy_staging.h",
        "save_npy.cc",
    ],
    deps = [
        "//core:data_root",
        "//core:npy",
        "//worker/linalg:redistribute",
        "//worker/runtime:steps",
    ],
    alwayslink = True,
)

cc_library(
    name = "cyclic",
    srcs = [
        "cyclic.cc",
        "lbfgs.cc",
    ],
    deps = [
        "//worker/linalg/cyclic",
        "//worker/runtime:steps",
    ],
    alwayslink = True,
)

cc_library(
    name = "svd",
    srcs = ["svd.cc"],
    deps = [
        "//worker/device/cpu:svd",
        "//worker/linalg/svd",
        "//worker/runtime:steps",
    ],
    alwayslink = True,
)

cc_library(
    name = "triangular",
    srcs = ["triangular.cc"],
    deps = [
        ":verify",
        "//worker/linalg/solve:condition",
        "//worker/linalg/solve:structure",
        "//worker/runtime:steps",
    ],
    alwayslink = True,
)

cc_library(
    name = "solve",
    srcs = ["solve.cc"],
    deps = [
        ":verify",
        "//worker/linalg/factor:solve",
        "//worker/runtime:steps",
    ],
    alwayslink = True,
)

cc_library(
    name = "householder",
    srcs = ["householder.cc"],
    hdrs = ["reflectors.h"],
    deps = [
        ":verify",
        "//worker/linalg/qr",
        "//worker/runtime:steps",
    ],
    alwayslink = True,
)

cc_library(
    name = "least_squares",
    srcs = ["least_squares.cc"],
    deps = [
        ":householder",
        ":verify",
        "//worker/linalg/solve:least_squares",
        "//worker/runtime:steps",
    ],
    alwayslink = True,
)
