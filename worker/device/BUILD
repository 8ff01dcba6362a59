package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "device",
    srcs = glob(["stream*.cc"]),
    hdrs = [
        "buffer.h",
        "device.h",
        "stream.h",
    ],
    deps = [
        "//core:base",
        "//core:distribution",
    ],
)
