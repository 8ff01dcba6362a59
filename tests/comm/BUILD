load("//tools:mpi_test.bzl", "mpi_test")

# The conformance suite of every communicator; TILEWISE_TEST_DEVICE and TILEWISE_TEST_COMM choose one.
mpi_test(
    name = "comm_test",
    srcs = ["comm_test.cc"],
    ranks = [
        1,
        2,
        6,
    ],
    deps = [
        "//tests/device:mirror",
        "//tests/support:mpi_main",
    ],
)
