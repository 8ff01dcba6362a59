load("//tools:sycl.bzl", "sycl_library")

cc_binary(
    name = "scalapack-peer",
    srcs = [
        "eigenproblem.h",
        "scalapack.cc",
    ],
    visibility = ["//bench:__pkg__"],
    deps = [
        "@conda//:mpi",
        "@conda//:scalapack",
    ],
)

sycl_library(
    name = "onemkl",
    srcs = ["onemkl.cc"],
)

cc_binary(
    name = "onemkl-peer",
    tags = ["manual"],
    visibility = ["//bench:__pkg__"],
    deps = [":onemkl"],
)
