package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "gateway",
    srcs = ["gateway.cc"],
    hdrs = ["gateway.h"],
    deps = ["//server/store:durable_store"],
)

cc_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = ["flags.h"],
    # The parser is large and runs once.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        "//core:distribution",
        "//core/link",
        "@conda//:cli11",
    ],
)

cc_binary(
    name = "tilewise-gateway",
    srcs = ["main.cc"],
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":flags",
        "//server/host",
        "//server/host:link_address",
        "//server/host:state_folder",
        "//server/monitor:routes",
        "//server/rpc",
        "//server/store:durable_store",
        "@conda//:crypto",
    ],
)
