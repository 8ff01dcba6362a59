load("//tools:mpi_test.bzl", "mpi_test")

package(default_visibility = ["//tests:__subpackages__"])

mpi_test(
    name = "gemm_test",
    srcs = [
        "emulation_test.cc",
        "gemm_test.cc",
        "multiply_step.h",
        "scale_test.cc",
    ],
    ranks = [
        1,
        2,
        3,
        4,
        6,
    ],
    deps = [
        "//core:product_strategy",
        "//tests/support:test_pool",
        "//worker/linalg/emulation",
    ],
)
