package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "context",
    srcs = [
        "context.cc",
        "phase_timer.cc",
    ],
    hdrs = [
        "context.h",
        "matrix.h",
        "phase_timer.h",
    ],
    deps = [
        "//core:distribution",
        "//worker/comm",
        "//worker/device",
    ],
)

cc_library(
    name = "redistribute",
    srcs = [
        "copy.cc",
        "panel_stream.cc",
        "transfer.cc",
    ],
    hdrs = [
        "copy.h",
        "panel_stream.h",
        "transfer.h",
    ],
    deps = [
        ":context",
        "//core:gemm_strategy",
    ],
)

cc_library(
    name = "gemm",
    srcs = ["gemm.cc"],
    hdrs = ["gemm.h"],
    deps = [":redistribute"],
)

cc_library(
    name = "finite",
    srcs = ["finite.cc"],
    hdrs = ["finite.h"],
    deps = [
        ":context",
        "//worker/device:lapack",
    ],
)
