load("//tools:mpi_test.bzl", "mpi_test")

mpi_test(
    name = "verify_test",
    srcs = glob(["*.cc"]),
    minimal_ranks = [1],
    ranks = [
        1,
        2,
        3,
        4,
        6,
    ],
    deps = [
        "//tests/householder:oracle",
        "//tests/support:test_pool",
        "//worker/linalg/verify",
    ],
)
