load("//tools:cuda.bzl", "NEEDS_CUDA", "cuda_library")

cuda_library(
    name = "launch",
    srcs = [
        "launch.cuh",
        "launch_elements.cu",
    ],
    hdrs = ["launch_elements.h"],
    deps = [
        "//core:base",
        "//core:distribution",
    ],
)

cc_library(
    name = "cuda",
    srcs = [
        "blas.cc",
        "device.cc",
        "elements.cc",
        "gpu.cc",
        "stream.cc",
        "transfers.cc",
    ],
    hdrs = [
        "device.h",
        "families.h",
        "gpu.h",
        "stream.h",
    ],
    target_compatible_with = NEEDS_CUDA,
    visibility = [
        "//worker:__pkg__",
        "//worker/comm/nccl:__pkg__",
    ],
    deps = [
        ":launch",
        "//worker/device",
        "//worker/device:memory",
        "@cuda//:cublas",
        "@cuda//:runtime",
    ],
)
