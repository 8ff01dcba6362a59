package(default_visibility = [
    "//tests:__subpackages__",
    "//worker:__pkg__",
])

cc_library(
    name = "cpu",
    srcs = [
        "blas.cc",
        "blas.h",
        "device.cc",
        "families.h",
        "openblas.cc",
        "openblas.h",
    ],
    hdrs = ["device.h"],
    visibility = [
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        ":accuracy",
        ":arrays",
        ":cyclic",
        ":elements",
        ":factors",
        ":host",
        ":indexing",
        ":lapack",
        ":spectral",
        ":tensor",
        "//core/host:host_copy",
        "//worker/device",
        "//worker/device:array_kernels",
        "//worker/device:factor_kernels",
        "//worker/device:memory",
        "//worker/device:tensor_kernels",
        "@conda//:openblas",
    ],
)

cc_library(
    name = "elements",
    srcs = ["elements.cc"],
    hdrs = ["elements.h"],
    # Hoists the tests of the coefficients out of the loops, and vectorizes them.
    copts = ["-O3"],
    deps = [
        "//core/host:host_copy",
        "//worker/device",
    ],
)

cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
    visibility = [
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "accuracy",
    srcs = ["accuracy.cc"],
    hdrs = ["accuracy.h"],
    # A fused product would spoil the error terms of double-double sums.
    copts = ["-ffp-contract=off"],
    deps = [
        ":probes",
        "//core/expression:careful_sums",
        "//worker/device",
    ],
)

cc_library(
    name = "probes",
    srcs = ["probes.cc"],
    hdrs = ["probes.h"],
    deps = ["//worker/device:probe_kernels"],
)

cc_library(
    name = "cyclic",
    srcs = [
        "cyclic.cc",
        "cyclic_pairs.cc",
    ],
    hdrs = [
        "cyclic.h",
        "cyclic_pairs.h",
    ],
    copts = ["-O3"],
    deps = [
        "//worker/device:cyclic",
        "@conda//:openblas",
    ],
)

cc_library(
    name = "lapack",
    srcs = ["lapack.cc"],
    hdrs = ["lapack.h"],
    # Vectorizes the scan and the elimination.
    copts = ["-O3"],
    deps = [
        ":lapack_routines",
        "//worker/device",
        "//worker/device:lapack",
    ],
)

cc_library(
    name = "lapack_routines",
    hdrs = ["lapack_routines.h"],
    deps = [
        "//core:base",
        "@conda//:openblas",
    ],
)

cc_library(
    name = "svd",
    srcs = ["svd.cc"],
    hdrs = ["svd.h"],
    visibility = [
        "//tests:__subpackages__",
        "//worker/runtime/operations:__pkg__",
    ],
    deps = [
        ":lapack_routines",
        "//worker/device:host_svd",
    ],
)

cc_library(
    name = "arrays",
    srcs = [
        "arrays.cc",
        "arrays_random.cc",
        "arrays_random.h",
        "arrays_reduce.cc",
        "arrays_reduce.h",
        "element_loops.cc",
        "element_loops.h",
        "families.h",
        "interpreter.cc",
        "interpreter.h",
        "share_work.h",
        "vector_loops.h",
    ],
    copts = [
        "-O3",
        # A fused product would change the random numbers.
        "-ffp-contract=off",
        # Vectorizes square roots.
        "-fno-math-errno",
        # Vectorizes choices between numbers.
        "-fno-trapping-math",
        # Whole numbers wrap, as in NumPy.
        "-fwrapv",
    ],
    deps = [
        "//worker/device",
        "//worker/device:array_kernels",
        "//worker/device:interpreter_parts",
        "@conda//:openblas",
    ],
)

cc_library(
    name = "factors",
    srcs = [
        "factors.cc",
        "families.h",
    ],
    # Vectorizes the sums and the scaling.
    copts = ["-O3"],
    deps = [
        ":lapack_routines",
        "//worker/device:factor_kernels",
    ],
)

cc_library(
    name = "tensor",
    srcs = [
        "families.h",
        "share_work.h",
        "tensor.cc",
        "vector_loops.h",
    ],
    # Vectorizes the residues.
    copts = ["-O3"],
    deps = [
        "//worker/device",
        "//worker/device:tensor_kernels",
        "@conda//:openblas",
    ],
)

cc_library(
    name = "indexing",
    srcs = [
        "families.h",
        "indexing.cc",
        "indexing_gather.cc",
        "indexing_gather.h",
        "indexing_sort.cc",
        "indexing_sort.h",
        "share_work.h",
        "vector_loops.h",
    ],
    # Whole numbers wrap, as in NumPy.
    copts = ["-fwrapv"],
    deps = [
        "//worker/device:index_kernels",
        "@conda//:openblas",
    ],
)

cc_library(
    name = "spectral",
    srcs = [
        "families.h",
        "spectral.cc",
    ],
    deps = [
        ":lapack_routines",
        ":spectral_chase",
        ":spectral_vectors",
    ],
)

cc_library(
    name = "spectral_chase",
    srcs = [
        "spectral_chase.cc",
        "vector_loops.h",
    ],
    hdrs = ["spectral.h"],
    copts = [
        "-O3",
        # Every processor must give the same bits.
        "-ffp-contract=off",
        "-fcx-limited-range",
    ],
    deps = [
        "//worker/device:spectral_kernels",
        "@conda//:openblas",
    ],
)

cc_library(
    name = "spectral_vectors",
    srcs = [
        "share_work.h",
        "spectral.h",
        "spectral_merge.cc",
        "spectral_undo_chase.cc",
        "vector_loops.h",
    ],
    copts = [
        "-O3",
        "-ffp-contract=fast",
        "-fcx-limited-range",
        "-fopenmp-simd",
    ],
    deps = [
        "//worker/device:spectral_kernels",
        "@conda//:openblas",
    ],
)
