load("//tools:mpi_test.bzl", "mpi_test")

cc_library(
    name = "mirror",
    testonly = True,
    srcs = ["mirror.cc"],
    hdrs = ["mirror.h"],
    visibility = ["//tests/comm:__pkg__"],
    deps = [
        "//core/host:host_copy",
        "//worker/device",
        "@conda//:gtest",
    ],
)

# The conformance suite of every device; TILEWISE_TEST_DEVICE chooses one.
mpi_test(
    name = "device_test",
    srcs = [
        "blas_test.cc",
        "conformance_test.cc",
        "device_test.cc",
        "elements_test.cc",
        "no_fallback_test.cc",
    ],
    minimal_ranks = [1],
    ranks = [1],
    deps = [
        ":mirror",
        "//tests/support:mpi_main",
        "//worker/device:memory",
        "//worker/device:spectral_kernels",
        "//worker/device/conformance",
        "//worker/device/cpu:host",
    ],
)
