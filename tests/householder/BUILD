load("//tools:mpi_test.bzl", "mpi_test")

cc_library(
    name = "oracle",
    testonly = True,
    srcs = ["oracle.cc"],
    hdrs = ["oracle.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//tests/support:dense",
        "@conda//:openblas",
    ],
)

mpi_test(
    name = "householder_test",
    srcs = glob(["*_test.cc"]),
    minimal_ranks = [1],
    ranks = [
        1,
        2,
        3,
        4,
        6,
    ],
    deps = [
        ":oracle",
        "//tests/support:test_pool",
        "//worker/linalg/householder",
    ],
)
