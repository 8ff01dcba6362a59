load("//tools:mpi_test.bzl", "mpi_test")

mpi_test(
    name = "arrays_test",
    srcs = glob(["*.cc"]),
    ranks = [
        1,
        2,
        3,
        4,
        6,
    ],
    deps = [
        "//core/expression:functions",
        "//tests/support:test_pool",
    ],
)
