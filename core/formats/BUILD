package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//examples:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "formats",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "matrix_file.h",
            "matrix_input.h",
            "bands.h",
            "npy.*",
        ],
    ),
    hdrs = [
        "matrix_file.h",
        "matrix_input.h",
    ],
    deps = [
        ":npy",
        "//core/host:host_copy",
        "@conda//:fast_float",
        "@conda//:zlib",
    ],
)

cc_library(
    name = "npy",
    srcs = [
        "npy.cc",
    ],
    hdrs = [
        "bands.h",
        "npy.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//core/host:file",
    ],
)
