cc_library(
    name = "emulation",
    srcs = [
        "exact_product.cc",
        "large_product.cc",
        "line_sizes.cc",
        "line_sizes.h",
        "residue_tile.h",
    ],
    hdrs = [
        "exact_product.h",
        "large_product.h",
    ],
    visibility = [
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//worker/device:array_kernels",
        "//worker/device:tensor_kernels",
        "//worker/linalg:redistribute",
    ],
)
