load("//tools:stage.bzl", "stage")

stage(
    name = "programs",
    srcs = [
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
