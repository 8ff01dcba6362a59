# Each operation adds itself to a table, so nothing refers to it.
cc_library(
    name = "operations",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
    visibility = [
        "//tests:__subpackages__",
        "//worker/runtime:__pkg__",
    ],
    deps = [
        "//core/arrays:plans",
        "//core/indexing:plans",
        "//worker/device/conformance",
        "//worker/device/cpu:svd",
        "//worker/linalg/arrays",
        "//worker/linalg/cyclic",
        "//worker/linalg/factor",
        "//worker/linalg/factor/systems",
        "//worker/linalg/householder",
        "//worker/linalg/indexing",
        "//worker/linalg/product",
        "//worker/linalg/spectral",
        "//worker/linalg/verify",
        "//worker/runtime:rates",
        "//worker/runtime:steps",
    ],
    alwayslink = True,
)
