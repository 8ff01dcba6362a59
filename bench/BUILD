load("//tools:stage.bzl", "stage")

stage(
    name = "programs",
    srcs = [
        ":cyclic-latency",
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
        "//core:base",
        "//core/formats",
    ],
)

cc_binary(
    name = "cyclic-latency",
    srcs = ["lbfgs.cc"],
    deps = [
        "//worker:backend",
        "//worker/device:cyclic",
    ],
)

stage(
    name = "sycl_programs",
    srcs = ["//bench/peers:onemkl-peer"],
    tags = ["manual"],
)
