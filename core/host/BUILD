package(default_visibility = ["//visibility:public"])

cc_library(
    name = "file",
    srcs = [
        "file.cc",
    ],
    hdrs = [
        "file.h",
    ],
    deps = [
        "//core:base",
    ],
)

cc_library(
    name = "host_copy",
    srcs = [
        "host_copy.cc",
    ],
    hdrs = [
        "host_copy.h",
    ],
    deps = [
        "//core:base",
    ],
)

cc_library(
    name = "message_socket",
    srcs = [
        "message_socket.cc",
    ],
    hdrs = [
        "message_socket.h",
    ],
    deps = [
        "//core:base",
    ],
)

cc_library(
    name = "secrets",
    srcs = [
        "secrets.cc",
    ],
    hdrs = [
        "secrets.h",
    ],
    deps = [
        "//core:base",
        "@conda//:crypto",
    ],
)

cc_library(
    name = "shared_channel",
    srcs = [
        "shared_channel.cc",
    ],
    hdrs = [
        "shared_channel.h",
    ],
    deps = [
        "//core:base",
    ],
)

cc_library(
    name = "shared_memory",
    srcs = [
        "shared_memory.cc",
    ],
    hdrs = [
        "shared_memory.h",
    ],
    deps = [
        "//core:base",
    ],
)

cc_library(
    name = "size_text",
    hdrs = [
        "size_text.h",
    ],
    deps = [
        "@conda//:absl",
    ],
)

cc_library(
    name = "user_folder",
    srcs = [
        "user_folder.cc",
    ],
    hdrs = [
        "user_folder.h",
    ],
    deps = [
        "//core:base",
    ],
)
