package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "spool",
    srcs = ["spool.cc"],
    hdrs = ["spool.h"],
    deps = [
        "//core:base",
        "//core/formats",
        "//core/host:file",
        "//server/base:call",
    ],
)

cc_library(
    name = "files",
    srcs = ["upload_files.cc"],
    hdrs = ["upload_files.h"],
    deps = [
        ":spool",
        "//core:wire",
        "//core/formats",
        "//server/base:fields",
        "//server/calls",
        "//server/transfer:transfer_slots",
    ],
)
