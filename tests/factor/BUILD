load("//tools:mpi_test.bzl", "mpi_test")

mpi_test(
    name = "factor_test",
    srcs = ["factor_test.cc"],
    ranks = [
        1,
        2,
        4,
        6,
    ],
    deps = [
        "//core:gram_strategy",
        "//tests/support:test_pool",
    ],
)
