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

cc_library(
    name = "arrays",
    srcs = [
        "diagonal.cc",
        "elementwise.cc",
        "pass.cc",
        "pass.h",
        "reduce.cc",
    ],
    hdrs = [
        "diagonal.h",
        "elementwise.h",
        "reduce.h",
    ],
    deps = [
        ":random",
        "//core:array_strategy",
        "//worker/linalg:redistribute",
    ],
)
