package(default_visibility = [
    "//bench:__subpackages__",
    "//tests:__subpackages__",
    "//worker:__subpackages__",
])

cc_library(
    name = "backend",
    hdrs = ["backend.h"],
    deps = [
        "//worker/comm",
        "//worker/device",
    ],
)
