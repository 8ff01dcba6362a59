load("//tools:cuda.bzl", "NEEDS_CUDA")

cc_library(
    name = "nccl",
    srcs = ["transport.cc"],
    hdrs = ["transport.h"],
    target_compatible_with = NEEDS_CUDA,
    visibility = ["//worker:__pkg__"],
    deps = [
        "//worker/comm",
        "//worker/device/cuda",
        "@cuda//:nccl",
    ],
)

exports_files(
    [
        "transport.cc",
        "transport.h",
    ],
    visibility = ["//worker/device/hip:__pkg__"],
)
