load("//tools:mpi_test.bzl", "mpi_test")

mpi_test(
    name = "files_test",
    srcs = glob(["*.cc"]),
    ranks = [
        1,
        2,
        3,
        4,
        6,
    ],
    deps = [
        "//tests/support:test_pool",
    ],
)
