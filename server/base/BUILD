package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "call",
    hdrs = [
        "call.h",
        "clock.h",
        "mutex.h",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "fields",
    srcs = ["fields.cc"],
    hdrs = ["fields.h"],
    deps = [
        ":call",
        "//core:base",
        "//proto:v1",
    ],
)
