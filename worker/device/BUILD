package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "device",
    srcs = [
        "stream.cc",
        "stream_blas.cc",
        "stream_elements.cc",
    ],
    hdrs = [
        "buffer.h",
        "device.h",
        "kernels.h",
        "stream.h",
    ],
    deps = [
        "//core:base",
        "//core:distribution",
    ],
)

cc_library(
    name = "memory",
    srcs = [
        "block_cache.cc",
        "ledger.cc",
    ],
    hdrs = [
        "block_cache.h",
        "ledger.h",
    ],
    deps = [":device"],
)
