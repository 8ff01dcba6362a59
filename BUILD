load("@cuda//:defs.bzl", "HAS_CUDA")
load("//tools:stage.bzl", "stage")

exports_files([
    ".clang-tidy",
    "environment.yml",
])

POOL = [
    "//server:tilewise-gateway",
    "//worker/launch:tilewise-launch",
    "//worker/runtime:tilewise-rank",
]

CUDA = ["//worker:libtilewise_cuda.so"] if HAS_CUDA else []

# All that the Python SDK needs for a private pool.
stage(
    name = "cpu_pool",
    srcs = POOL,
)

stage(
    name = "gpu_pool",
    srcs = POOL + CUDA,
)

# What the platform wheel holds.
stage(
    name = "service",
    srcs = ["//client/cli:tilewise"] + POOL + CUDA,
)

# What `./dev build` puts in build/bin. The programs look for one another in their own folder.
stage(
    name = "programs",
    srcs = [
        "//client/cli:tilewise",
        "//client/cpp:libtilewise.so",
    ] + POOL + CUDA,
    visibility = ["//visibility:public"],
)

# What `./dev build hip` adds.
stage(
    name = "hip",
    srcs = ["//worker:libtilewise_hip.so"],
)

# What `./dev build sycl` adds.
stage(
    name = "sycl",
    srcs = ["//worker:libtilewise_sycl.so"],
    tags = ["manual"],
)
