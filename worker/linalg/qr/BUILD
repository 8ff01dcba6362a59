package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "qr",
    srcs = [
        "apply_q.cc",
        "block_reflector.cc",
        "leaf.cc",
        "leaf.h",
        "panel.cc",
        "panel.h",
        "qr.cc",
        "range.cc",
        "range.h",
        "reflector_panel.cc",
        "reflector_panel.h",
        "tsqr.cc",
        "tsqr.h",
    ],
    hdrs = [
        "apply_q.h",
        "block_reflector.h",
        "local.h",
        "qr.h",
    ],
    deps = [
        "//core:qr_strategy",
        "//worker/device:lapack",
        "//worker/linalg:finite",
        "//worker/linalg:redistribute",
        "//worker/linalg/emulation",
    ],
)
