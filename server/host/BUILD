package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
    deps = ["//core:base"],
)

cc_library(
    name = "link_address",
    srcs = ["link_address.cc"],
    hdrs = ["link_address.h"],
    deps = [":host"],
)

cc_library(
    name = "state_folder",
    srcs = ["state_folder.cc"],
    hdrs = ["state_folder.h"],
    deps = [
        ":host",
        "//core/host:file",
        "//core/host:secrets",
        "//core/host:user_folder",
    ],
)
