load("//tools:mpi_test.bzl", "mpi_test")

mpi_test(
    name = "spectral_test",
    srcs = glob(["*.cc"]),
    minimal_ranks = [2],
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
        "//worker/device/cpu:svd",
        "//worker/linalg/verify",
    ],
)
