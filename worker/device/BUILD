package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "device",
    srcs = [
        "accuracy_kernels.cc",
        "kernels.cc",
        "stream.cc",
    ],
    hdrs = [
        "accuracy_kernels.h",
        "buffer.h",
        "device.h",
        "kernels.h",
        "stream.h",
    ],
    implementation_deps = [":array_kernels"],
    deps = [
        "//core:base",
        "//core:distribution",
    ],
)

cc_library(
    name = "memory",
    srcs = [
        "block_cache.cc",
        "ledger.cc",
    ],
    hdrs = [
        "block_cache.h",
        "ledger.h",
    ],
    deps = [":device"],
)

cc_library(
    name = "cyclic",
    srcs = ["cyclic.cc"],
    hdrs = ["cyclic.h"],
    deps = [
        ":device",
        "//core/cyclic",
    ],
)

cc_library(
    name = "host_svd",
    hdrs = ["host_svd.h"],
    deps = ["//core:base"],
)

cc_library(
    name = "lapack",
    srcs = ["lapack.cc"],
    hdrs = ["lapack.h"],
    deps = [":device"],
)

cc_library(
    name = "array_kernels",
    hdrs = [
        "array_kernels.h",
        "random_numbers.h",
    ],
    deps = [
        "//core/expression:careful_sums",
        "//core/expression:program",
    ],
)

cc_library(
    name = "interpreter_parts",
    hdrs = ["tallies.h"],
    deps = [
        ":array_kernels",
        "//core/expression:functions",
    ],
)

cc_library(
    name = "probe_kernels",
    srcs = ["probe_kernels.cc"],
    hdrs = [
        "probe_kernels.h",
        "probe_terms.h",
    ],
    deps = [
        ":array_kernels",
        ":device",
        "//core/expression:careful_sums",
    ],
)

cc_library(
    name = "factor_kernels",
    srcs = ["factor_kernels.cc"],
    hdrs = ["factor_kernels.h"],
    deps = [":device"],
)

cc_library(
    name = "tensor_kernels",
    srcs = ["residue_tables.cc"],
    hdrs = [
        "residue_math.h",
        "residue_tables.h",
        "tensor_kernels.h",
    ],
    deps = [
        "//core/expression:careful_sums",
        "//core/product",
    ],
)

cc_library(
    name = "index_kernels",
    srcs = ["index_kernels.cc"],
    hdrs = ["index_kernels.h"],
    deps = [
        ":device",
        ":index_math",
    ],
)

cc_library(
    name = "index_math",
    hdrs = [
        "index_arguments.h",
        "index_math.h",
    ],
    deps = [
        ":array_kernels",
        "//core:distribution",
        "//core/expression:functions",
        "//core/indexing:sort_bytes",
    ],
)

cc_library(
    name = "spectral_kernels",
    srcs = ["spectral_kernels.cc"],
    hdrs = ["spectral_kernels.h"],
    deps = [
        ":device",
        ":spectral_math",
    ],
)

cc_library(
    name = "spectral_math",
    hdrs = [
        "merge_table.h",
        "reflector_math.h",
    ],
    deps = ["//core/spectral:chase_layout"],
)
