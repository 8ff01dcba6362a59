load("//tools:hip.bzl", "ARCHITECTURES", "hip_objects")
load("//tools:stage.bzl", "stage")

cc_library(
    name = "as_cuda",
    hdrs = glob(["as_cuda/**"]) + ["last_error.h"],
    includes = ["as_cuda"],
    tags = ["manual"],
    deps = ["@rocm//:headers"],
)

hip_objects(
    name = "kernels",
    srcs = [
        "amd.cuh",
        "//worker/device/cuda:portable_kernels",
    ],
    tags = ["manual"],
    deps = [
        ":as_cuda",
        "//core:base",
        "//core:distribution",
        "//core/expression:careful_sums",
        "//worker/device:cyclic",
        "//worker/device:index_math",
        "//worker/device:interpreter_parts",
        "//worker/device:lapack",
        "//worker/device:probe_kernels",
        "//worker/device:spectral_math",
    ],
)

cc_binary(
    name = "libtilewise_hip.so",
    srcs = [
        "amd.cc",
        "last_error.cc",
        "rocsolver.cc",
        ":kernels",
        "//worker:backend_cuda.cc",
        "//worker/comm/nccl:transport.cc",
        "//worker/comm/nccl:transport.h",
        "//worker/device/cuda:portable_sources",
    ],
    # HIP marks every error code as one to be used, even those that CUDA lets a later call report.
    copts = ["-Wno-unused-result"],
    linkopts = [
        "-Wl,-z,defs",
        "-Wl,--wrap=hipLaunchKernel",
    ],
    linkshared = True,
    local_defines = ['TILEWISE_HIP_ARCHITECTURES=\\"%s\\"' % ",".join(ARCHITECTURES)],
    tags = ["manual"],
    deps = [
        ":as_cuda",
        "//worker:backend_plugin",
        "//worker/comm",
        "//worker/device",
        "//worker/device:array_kernels",
        "//worker/device:factor_kernels",
        "//worker/device:index_kernels",
        "//worker/device:memory",
        "//worker/device:spectral_kernels",
        "//worker/device:tensor_kernels",
        "@rocm//:libraries",
    ],
)

stage(
    name = "plugin",
    srcs = [":libtilewise_hip.so"],
    tags = ["manual"],
)
