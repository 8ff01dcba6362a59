package(default_visibility = [
    "//tests:__subpackages__",
    "//worker:__pkg__",
])

cc_library(
    name = "cpu",
    srcs = [
        "blas.cc",
        "blas.h",
        "device.cc",
        "openblas.cc",
        "openblas.h",
    ],
    hdrs = ["device.h"],
    deps = [
        ":elements",
        ":host",
        "//core:host_copy",
        "//worker/device",
        "//worker/device:memory",
        "@conda//:openblas",
    ],
)

cc_library(
    name = "elements",
    srcs = ["elements.cc"],
    hdrs = ["elements.h"],
    # Hoists the tests of the coefficients out of the loops, and vectorizes them.
    copts = ["-O3"],
    deps = [
        "//core:host_copy",
        "//worker/device",
    ],
)

cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
    deps = ["@conda//:absl"],
)
