package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "pool",
    srcs = [
        "data_streams.cc",
        "mailboxes.cc",
        "pool.cc",
        "step_sender.cc",
    ],
    hdrs = [
        "data_streams.h",
        "mailboxes.h",
        "pool.h",
        "step_sender.h",
    ],
    deps = [
        "//core:wire",
        "//core/cost",
        "//core/host:shared_channel",
        "//core/host:shared_memory",
        "//core/link",
        "//core/link:profile",
        "//proto:link",
        "//server/base:fields",
        "//server/monitor:log",
        "//server/transfer:tiling",
    ],
)

cc_library(
    name = "supervisor",
    srcs = [
        "launcher.cc",
        "rank_environment.cc",
        "rank_environment.h",
        "supervisor.cc",
    ],
    hdrs = [
        "launcher.h",
        "supervisor.h",
    ],
    deps = [
        ":pool",
        "//core/host:secrets",
        "//server/host",
        "//server/monitor:log",
    ],
)
