package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "log",
    srcs = ["log.cc"],
    hdrs = ["log.h"],
    deps = [
        "//server/base:call",
        "@conda//:json",
    ],
)

cc_library(
    name = "http_server",
    srcs = ["http_server.cc"],
    hdrs = ["http_server.h"],
    # The library is large, and answers a few requests a second.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        "//core:base",
        "//server/auth:server_tls",
        "@conda//:httplib",
    ],
)

genrule(
    name = "page_source",
    srcs = glob(["page/*"]),
    outs = ["page_files.cc"],
    cmd = "$(location embed_page.sh) $(SRCS) >$@",
    tools = ["embed_page.sh"],
)

cc_library(
    name = "page_files",
    srcs = [":page_source"],
    hdrs = ["page_files.h"],
    tags = ["generated"],
)

cc_library(
    name = "routes",
    srcs = [
        "page_access.cc",
        "page_data.cc",
        "page_data.h",
        "routes.cc",
    ],
    hdrs = [
        "page_access.h",
        "routes.h",
    ],
    deps = [
        ":http_server",
        ":page_files",
        "//server/auth:listener",
        "//server/calls",
        "@conda//:json",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        "//proto:v1",
        "//server/auth:users",
        "@conda//:prometheus",
    ],
)
