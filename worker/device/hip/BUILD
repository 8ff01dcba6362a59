load("//tools:hip.bzl", "ARCHITECTURES", "HIP_COPTS", "NEEDS_HIP", "hip_objects")

KERNEL_DEPS = [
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
]

cc_library(
    name = "as_cuda",
    hdrs = glob(["as_cuda/**"]) + ["last_error.h"],
    includes = ["as_cuda"],
    target_compatible_with = NEEDS_HIP,
    deps = ["@rocm//:headers"],
)

hip_objects(
    name = "kernels",
    srcs = [
        "amd.cuh",
        "//worker/device/cuda:portable_kernels",
    ],
    # These ask for more blocks at once than fit in 64 KiB of shared memory, or for the unrolling of
    # a loop that this compiler keeps.
    missed_hints = [
        "launch_cholesky.cu",
        "launch_cyclic.cu",
        "launch_lu_panel.cu",
        "launch_substitution.cu",
        "launch_sweep.cu",
        "launch_undo_chase_mma.cu",
    ],
    target_compatible_with = NEEDS_HIP,
    deps = KERNEL_DEPS,
)

cc_library(
    name = "hip",
    srcs = [
        "amd.cc",
        "last_error.cc",
        "rocsolver.cc",
        ":kernels",
        "//worker/device/cuda:portable_sources",
    ],
    hdrs = ["//worker/device/cuda:portable_headers"],
    copts = HIP_COPTS,
    linkopts = ["-Wl,--wrap=hipLaunchKernel"],
    linkstatic = True,
    local_defines = ['TILEWISE_HIP_ARCHITECTURES=\\"%s\\"' % ",".join(ARCHITECTURES)],
    target_compatible_with = NEEDS_HIP,
    visibility = [
        "//worker:__pkg__",
        "//worker/comm/nccl:__pkg__",
    ],
    deps = KERNEL_DEPS + [
        "//worker/device",
        "//worker/device:array_kernels",
        "//worker/device:factor_kernels",
        "//worker/device:index_kernels",
        "//worker/device:memory",
        "//worker/device:spectral_kernels",
        "//worker/device:tensor_kernels",
        "@rocm//:amdhip64",
        "@rocm//:rocblas",
        "@rocm//:rocsolver",
        "@rocm//:roctx64",
    ],
)
