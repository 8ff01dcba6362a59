load("//tools:cuda.bzl", "NEEDS_CUDA", "cuda_library")

cuda_library(
    name = "launch",
    srcs = [
        "launch.cuh",
        "launch_elements.cu",
        "nvidia.cuh",
    ],
    hdrs = ["launch_elements.h"],
    deps = [
        "//core:base",
        "//core:distribution",
    ],
)

cuda_library(
    name = "launch_accuracy",
    srcs = [
        "launch.cuh",
        "launch_accuracy.cu",
        "nvidia.cuh",
    ],
    hdrs = ["launch_accuracy.h"],
    deps = [
        "//core:base",
        "//core/expression:careful_sums",
    ],
)

cuda_library(
    name = "launch_arrays",
    srcs = [
        "evaluate_kernel.cuh",
        "interpreter.cuh",
        "launch.cuh",
        "launch_arrays_create.cu",
        "launch_arrays_evaluate.cu",
        "launch_arrays_full.cu",
        "nvidia.cuh",
    ],
    hdrs = ["launch_arrays.h"],
    deps = ["//worker/device:interpreter_parts"],
)

cuda_library(
    name = "launch_indexing",
    srcs = [
        "launch.cuh",
        "launch_indexing.cu",
        "launch_indexing_scan.cu",
        "launch_indexing_sort.cu",
        "nvidia.cuh",
    ],
    hdrs = ["launch_indexing.h"],
    deps = [
        ":radix_sort",
        "//worker/device:index_math",
    ],
)

# Includes nothing else of the project, since CUB is slow to compile.
cuda_library(
    name = "radix_sort",
    srcs = ["radix_sort.cu"],
    hdrs = ["radix_sort.h"],
)

cuda_library(
    name = "launch_probes",
    srcs = [
        "arithmetic.cuh",
        "launch.cuh",
        "launch_probes.cu",
        "nvidia.cuh",
    ],
    hdrs = ["launch_probes.h"],
    deps = ["//worker/device:probe_kernels"],
)

cuda_library(
    name = "launch_lapack",
    srcs = [
        "arithmetic.cuh",
        "launch.cuh",
        "launch_cholesky_qr.cu",
        "launch_substitution.cu",
        "launch_trapezoid.cu",
        "launch_tsqr.cu",
        "nvidia.cuh",
    ],
    hdrs = ["launch_lapack.h"],
    deps = [
        ":launch_factors",
        "//worker/device:lapack",
    ],
)

cuda_library(
    name = "launch_factors",
    srcs = [
        "arithmetic.cuh",
        "launch.cuh",
        "launch_cholesky.cu",
        "launch_lines.cu",
        "launch_lu.cu",
        "launch_lu_panel.cu",
        "launch_sweep.cu",
        "nvidia.cuh",
        "quotient.cuh",
    ],
    hdrs = ["launch_factors.h"],
    deps = ["//core:base"],
)

cuda_library(
    name = "launch_spectral",
    srcs = [
        "arithmetic.cuh",
        "launch.cuh",
        "launch_chase.cu",
        "launch_merge.cu",
        "launch_undo_chase_mma.cu",
        "nvidia.cuh",
    ],
    hdrs = ["launch_spectral.h"],
    deps = ["//worker/device:spectral_math"],
)

cuda_library(
    name = "launch_residues",
    srcs = [
        "launch.cuh",
        "launch_residues_hopper.cu",
        "launch_residues_rebuild.cu",
        "launch_residues_split.cu",
        "nvidia.cuh",
    ],
    hdrs = ["launch_residues.h"],
    deps = ["//worker/device:tensor_kernels"],
)

cc_library(
    name = "cuda",
    srcs = [
        "accuracy.cc",
        "arrays.cc",
        "blas.cc",
        "blas_forms.h",
        "blas_lt.h",
        "board.h",
        "byte_product.cc",
        "byte_product.h",
        "cusolver.cc",
        "cyclic.cc",
        "data_type.h",
        "device.cc",
        "elements.cc",
        "factors.cc",
        "gpu.cc",
        "indexing.cc",
        "lapack.cc",
        "nvidia.cc",
        "solver.h",
        "spectral.cc",
        "stream.cc",
        "subtract_product.cc",
        "subtract_product.h",
        "tensor.cc",
        "transfers.cc",
    ],
    hdrs = [
        "device.h",
        "families.h",
        "gpu.h",
        "stream.h",
        "vendor.h",
    ],
    target_compatible_with = NEEDS_CUDA,
    visibility = [
        "//worker:__pkg__",
        "//worker/comm/nccl:__pkg__",
    ],
    deps = [
        ":launch",
        ":launch_accuracy",
        ":launch_arrays",
        ":launch_cyclic",
        ":launch_factors",
        ":launch_indexing",
        ":launch_lapack",
        ":launch_probes",
        ":launch_residues",
        ":launch_spectral",
        "//worker/device",
        "//worker/device:array_kernels",
        "//worker/device:factor_kernels",
        "//worker/device:index_kernels",
        "//worker/device:memory",
        "//worker/device:spectral_kernels",
        "//worker/device:tensor_kernels",
        "@cuda//:cublas",
        "@cuda//:cusolver",
        "@cuda//:runtime",
    ],
)

cuda_library(
    name = "launch_cyclic",
    srcs = [
        "arithmetic.cuh",
        "launch.cuh",
        "launch_cyclic.cu",
        "launch_cyclic_pairs.cu",
        "nvidia.cuh",
        "ring.cuh",
    ],
    hdrs = ["launch_cyclic.h"],
    deps = ["//worker/device:cyclic"],
)

# All that is also compiled for AMD's cards: everything but NVIDIA's own libraries, and the products
# in integers.
[
    filegroup(
        name = name,
        srcs = glob(
            patterns,
            exclude = [
                "blas_lt.h",
                "byte_product.*",
                "cusolver.cc",
                "data_type.h",
                "launch_residues*",
                "nvidia.*",
                "subtract_product.cc",
                "tensor.cc",
            ],
        ),
        visibility = ["//worker/device/hip:__pkg__"],
    )
    for name, patterns in {
        "portable_headers": ["*.h"],
        "portable_kernels": [
            "*.cu",
            "*.cuh",
            "launch_*.h",
            "radix_sort.h",
        ],
        "portable_sources": ["*.cc"],
    }.items()
]
