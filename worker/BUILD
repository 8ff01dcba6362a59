load("@cuda//:defs.bzl", "CUDA_HOME")
load("//tools:cuda.bzl", "NEEDS_CUDA")
load("//tools:hip.bzl", "NEEDS_HIP")

package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "backend",
    srcs = [
        "backend.cc",
        "gpu_kinds.cc",
        "gpu_transport.cc",
        "gpu_transport.h",
    ],
    hdrs = [
        "backend.h",
        "gpu_kinds.h",
    ],
    linkopts = ["-ldl"],
    deps = [
        ":backend_plugin",
        "//worker/comm",
        "//worker/comm/mpi",
        "//worker/device",
        "//worker/device/cpu",
    ],
)

cc_library(
    name = "backend_plugin",
    hdrs = ["backend_plugin.h"],
    deps = [
        "//worker/comm",
        "//worker/device",
    ],
)

cc_binary(
    name = "libtilewise_cuda.so",
    srcs = ["backend_cuda.cc"],
    linkopts = [
        "-Wl,-z,defs",
        "-Wl,-rpath,%s/lib64" % CUDA_HOME,
    ],
    linkshared = True,
    target_compatible_with = NEEDS_CUDA,
    visibility = [
        "//:__pkg__",
        "//bench:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":backend_plugin",
        "//worker/comm/nccl",
        "//worker/device/cuda",
    ],
)

cc_binary(
    name = "libtilewise_hip.so",
    srcs = ["backend_cuda.cc"],
    linkopts = ["-Wl,-z,defs"],
    linkshared = True,
    target_compatible_with = NEEDS_HIP,
    visibility = ["//:__pkg__"],
    deps = [
        ":backend_plugin",
        "//worker/comm/nccl:rccl",
        "//worker/device/hip",
    ],
)

cc_binary(
    name = "libtilewise_sycl.so",
    srcs = ["backend_sycl.cc"],
    linkopts = ["-Wl,-z,defs"],
    linkshared = True,
    tags = ["manual"],
    visibility = ["//:__pkg__"],
    deps = [
        ":backend_plugin",
        "//worker/device/sycl",
    ],
)
