package(default_visibility = [
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "fingerprint",
    srcs = ["fingerprint.cc"],
    hdrs = ["fingerprint.h"],
    deps = [
        "//worker/device:probe_kernels",
        "//worker/linalg/arrays:random",
    ],
)
