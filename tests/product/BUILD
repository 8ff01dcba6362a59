load("//tools:mpi_test.bzl", "mpi_test")

mpi_test(
    name = "product_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    ranks = [
        1,
        2,
        3,
        4,
        6,
    ],
    deps = [
        "//tests/support:test_pool",
        "//worker/linalg/product",
    ],
)
