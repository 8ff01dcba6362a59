package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "users",
    srcs = ["users.cc"],
    hdrs = ["users.h"],
    deps = [
        "//core:base",
        "//core/host:secrets",
        "//core/host:size_text",
        "//server/base:call",
    ],
)

cc_library(
    name = "listener",
    srcs = [
        "listener.cc",
        "peer.cc",
    ],
    hdrs = [
        "listener.h",
        "peer.h",
    ],
    deps = ["//server/host"],
)

cc_library(
    name = "server_tls",
    hdrs = ["server_tls.h"],
)
