package(default_visibility = [
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "random",
    srcs = ["random.cc"],
    hdrs = [
        "positions.h",
        "random.h",
    ],
    deps = [
        "//worker/device:array_kernels",
        "//worker/linalg:context",
    ],
)
