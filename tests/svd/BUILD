load("//tools:mpi_test.bzl", "mpi_test")

mpi_test(
    name = "svd_test",
    srcs = [
        "svd_test.cc",
        "verify_test.cc",
    ],
    ranks = [
        1,
        2,
        3,
        4,
        6,
    ],
    deps = [
        "//tests/qr:oracle",
        "//tests/support:test_pool",
        "//worker/device/cpu:svd",
        "//worker/linalg/verify",
    ],
)
