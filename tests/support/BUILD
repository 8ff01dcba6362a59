package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "mpi_main",
    testonly = True,
    srcs = [
        "minimal_device.cc",
        "mpi_main.cc",
    ],
    hdrs = [
        "backend.h",
        "minimal_device.h",
    ],
    deps = [
        "//worker:backend",
        "//worker/device:cyclic",
        "//worker/device:factor_kernels",
        "//worker/device:index_kernels",
        "//worker/device:lapack",
        "//worker/device:probe_kernels",
        "//worker/device:spectral_kernels",
        "//worker/device/cpu",
        "@conda//:gtest",
    ],
)

cc_library(
    name = "dense",
    testonly = True,
    srcs = ["dense.cc"],
    hdrs = ["dense.h"],
    deps = ["//core/host:host_copy"],
)

cc_library(
    name = "test_pool",
    testonly = True,
    srcs = ["test_pool.cc"],
    hdrs = ["test_pool.h"],
    deps = [
        ":dense",
        ":mpi_main",
        "//worker/runtime:steps",
        "//worker/runtime/operations",
    ],
)
