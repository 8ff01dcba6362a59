load("//tools:cuda.bzl", "NEEDS_CUDA")
load("//tools:hip.bzl", "HIP_COPTS", "NEEDS_HIP")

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

cc_library(
    name = "rccl",
    srcs = ["transport.cc"],
    hdrs = ["transport.h"],
    copts = HIP_COPTS,
    target_compatible_with = NEEDS_HIP,
    visibility = ["//worker:__pkg__"],
    deps = [
        "//worker/comm",
        "//worker/device/hip",
        "@rocm//:rccl",
    ],
)
