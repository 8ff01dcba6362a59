package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "client_memory",
    srcs = ["client_memory.cc"],
    hdrs = ["client_memory.h"],
    deps = [
        ":transfer",
        "//core/host:shared_memory",
        "//proto:local",
    ],
)

cc_library(
    name = "coverage",
    srcs = ["coverage.cc"],
    hdrs = ["coverage.h"],
    deps = ["//core:base"],
)

cc_library(
    name = "tiling",
    srcs = ["tiling.cc"],
    hdrs = ["tiling.h"],
    deps = ["//core:distribution"],
)

cc_library(
    name = "transfer_slots",
    srcs = ["transfer_slots.cc"],
    hdrs = ["transfer_slots.h"],
    deps = ["//server/base:call"],
)

cc_library(
    name = "transfer",
    srcs = ["transfer.cc"],
    hdrs = ["transfer.h"],
    deps = [
        ":coverage",
        ":transfer_slots",
        "//server/pool",
        "//server/store:matrix_file",
    ],
)
