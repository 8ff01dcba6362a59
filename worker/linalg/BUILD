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
        "arithmetic.h",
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
        "conveyor.cc",
        "copy.cc",
        "panel_pairs.cc",
        "panel_stream.cc",
        "transfer.cc",
    ],
    hdrs = [
        "conveyor.h",
        "copy.h",
        "panel_pairs.h",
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
    srcs = [
        "gemm.cc",
        "streamed_gemm.cc",
    ],
    hdrs = [
        "gemm.h",
        "streamed_gemm.h",
    ],
    deps = [
        ":redistribute",
        "//core:layered_strategy",
        "//worker/linalg/emulation",
    ],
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
