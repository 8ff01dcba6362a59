package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "comm",
    srcs = [
        "communicator.cc",
        "transport.cc",
    ],
    hdrs = [
        "communicator.h",
        "request.h",
        "transport.h",
    ],
    deps = [
        "//core:base",
        "//core:distribution",
        "//worker/device",
    ],
)
