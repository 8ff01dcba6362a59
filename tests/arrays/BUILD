load("//tools:mpi_test.bzl", "mpi_test")

package(default_visibility = ["//tests:__subpackages__"])

mpi_test(
    name = "arrays_test",
    srcs = [
        "arrays_test.cc",
        "save_npy_test.cc",
    ],
    ranks = [
        1,
        2,
        3,
        4,
        6,
    ],
    deps = [
        "//core:npy",
        "//tests/support:test_pool",
    ],
)
