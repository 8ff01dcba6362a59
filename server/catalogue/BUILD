package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "catalogue",
    srcs = ["catalogue.cc"],
    hdrs = [
        "catalogue.h",
        "matrix.h",
    ],
    deps = [
        "//core:wire",
        "//server/auth:users",
        "//server/base:fields",
        "//server/memory:admission",
    ],
)

cc_library(
    name = "sessions",
    srcs = [
        "client_process.cc",
        "sessions.cc",
    ],
    hdrs = [
        "client_process.h",
        "sessions.h",
    ],
    deps = [
        "//proto:v1",
        "//server/base:call",
    ],
)
