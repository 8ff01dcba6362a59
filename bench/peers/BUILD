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
