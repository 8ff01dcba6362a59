package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

genrule(
    name = "health_source",
    srcs = ["health.proto"],
    outs = [
        "health.pb.cc",
        "health.pb.h",
    ],
    cmd = "protoc --cpp_out=$(GENDIR) $<",
)

cc_library(
    name = "health",
    srcs = [":health_source"],
    tags = ["generated"],
    deps = ["@conda//:protobuf"],
    alwayslink = True,
)

cc_library(
    name = "rpc",
    srcs = [
        "link_server.cc",
        "local_server.cc",
        "local_server.h",
        "options.h",
        "public_server.cc",
        "strangers.cc",
        "strangers.h",
    ],
    hdrs = ["servers.h"],
    deps = [
        ":health",
        "//core/host:message_socket",
        "//proto:batch_grpc",
        "//proto:link_grpc",
        "//proto:local_grpc",
        "//proto:v1_grpc",
        "//server/auth:listener",
        "//server/auth:server_tls",
        "//server/calls",
        "//server/files",
        "//server/pool:supervisor",
        "@conda//:grpc_reflection",
    ],
)
