load("//tools:sycl.bzl", "sycl_library")

WITHOUT_KERNELS = [
    "device.cc",
    "mkl.cc",
]

sycl_library(
    name = "sycl",
    srcs = WITHOUT_KERNELS,
    hdrs = glob(["*.h"]),
    kernels = glob(
        ["*.cc"],
        exclude = WITHOUT_KERNELS,
    ),
    visibility = ["//worker:__pkg__"],
    deps = [
        "//worker/device",
        "//worker/device:cyclic",
        "//worker/device:factor_kernels",
        "//worker/device:index_kernels",
        "//worker/device:interpreter_parts",
        "//worker/device:lapack",
        "//worker/device:memory",
        "//worker/device:probe_kernels",
        "//worker/device:spectral_kernels",
        "//worker/device:tensor_kernels",
        "//worker/device/cpu:host",
    ],
)
