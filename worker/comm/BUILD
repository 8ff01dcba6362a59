package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "comm",
    hdrs = [
        "communicator.h",
        "request.h",
    ],
    deps = [
        "//core:base",
        "//core:distribution",
        "//worker/device",
    ],
)
