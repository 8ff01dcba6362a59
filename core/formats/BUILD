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
        ],
    ),
    hdrs = [
        "matrix_file.h",
        "matrix_input.h",
    ],
    deps = [
        "//core:bands",
        "//core:base",
        "//core:file",
        "//core:host_copy",
        "//core:npy",
        "@conda//:fast_float",
        "@conda//:zlib",
    ],
)
