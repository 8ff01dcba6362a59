package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "minimal_device",
    testonly = True,
    srcs = ["minimal_device.cc"],
    hdrs = ["minimal_device.h"],
    deps = [
        "//worker/device:cyclic",
        "//worker/device:factor_kernels",
        "//worker/device:index_kernels",
        "//worker/device:lapack",
        "//worker/device:probe_kernels",
        "//worker/device:spectral_kernels",
        "//worker/device/cpu",
    ],
)

cc_library(
    name = "mpi_main",
    testonly = True,
    srcs = ["mpi_main.cc"],
    hdrs = ["backend.h"],
    deps = [
        ":minimal_device",
        "//worker:backend",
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
