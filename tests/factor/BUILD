load("//tools:mpi_test.bzl", "mpi_test")

mpi_test(
    name = "factor_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    minimal_ranks = [1],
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
