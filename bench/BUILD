load("//tools:stage.bzl", "stage")

stage(
    name = "programs",
    srcs = [
        ":read-matrix",
        ":wire",
        "//bench/peers:scalapack-peer",
    ],
)

cc_binary(
    name = "wire",
    srcs = ["wire.cc"],
    deps = [
        "//client/cpp",
        "//core:wire",
        "//proto:v1_grpc",
    ],
)

cc_binary(
    name = "read-matrix",
    srcs = ["read_matrix.cc"],
    deps = [
        "//client/formats",
        "//core:base",
    ],
)
