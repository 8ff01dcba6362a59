package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "call",
    hdrs = ["call.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "admission",
    srcs = ["admission.cc"],
    hdrs = ["admission.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "step_admission",
    srcs = ["step_admission.cc"],
    hdrs = ["step_admission.h"],
    deps = [
        "//core:distribution",
        "//proto:v1",
        "@conda//:absl",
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
    name = "sessions",
    srcs = glob(["session*.cc"]),
    hdrs = glob(["session*.h"]),
    deps = [
        ":call",
        "//proto:v1",
    ],
)

cc_library(
    name = "users",
    srcs = ["users.cc"],
    hdrs = ["users.h"],
    deps = [
        ":call",
        "//core:base",
        "//core:secrets",
        "//core:size_text",
    ],
)

cc_library(
    name = "log",
    srcs = ["log.cc"],
    hdrs = ["log.h"],
    deps = [
        ":call",
        "@conda//:json",
    ],
)

cc_library(
    name = "http",
    srcs = ["http.cc"],
    hdrs = ["http.h"],
    deps = [":listener"],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        ":users",
        "//proto:v1",
        "@conda//:prometheus",
    ],
)

cc_library(
    name = "fields",
    srcs = ["fields.cc"],
    hdrs = ["fields.h"],
    deps = [
        ":call",
        "//core:base",
        "//proto:v1",
    ],
)

cc_library(
    name = "catalogue",
    srcs = glob(["catalogue*.cc"]),
    hdrs = glob(["catalogue*.h"]),
    deps = [
        ":admission",
        ":fields",
        ":users",
        "//core:wire",
    ],
)

cc_library(
    name = "pool",
    srcs = [
        "mailboxes.cc",
        "pool.cc",
        "pool_data.cc",
    ],
    hdrs = [
        "mailboxes.h",
        "pool.h",
    ],
    deps = [
        ":fields",
        ":tiling",
        "//core:cost_model",
        "//core:shared_memory",
        "//core:wire",
        "//proto:link",
    ],
)

cc_library(
    name = "supervisor",
    srcs = [
        "launcher.cc",
        "supervisor.cc",
    ],
    hdrs = [
        "launcher.h",
        "supervisor.h",
    ],
    deps = [
        ":host",
        ":log",
        ":pool",
        "//core:secrets",
    ],
)

cc_library(
    name = "scheduler",
    srcs = glob(
        [
            "job*.cc",
            "request*.cc",
            "scheduler*.cc",
        ],
        allow_empty = True,
    ) + ["timeline.cc"],
    hdrs = glob(
        [
            "job*.h",
            "request*.h",
            "scheduler*.h",
        ],
        allow_empty = True,
    ) + [
        "step_keeper.h",
        "timeline.h",
    ],
    deps = [
        ":catalogue",
        ":log",
        ":metrics",
        ":pool",
        "//core:data_root",
        "//core:secrets",
        "//core/plan",
    ],
)

cc_library(
    name = "transfer_slots",
    srcs = ["transfer_slots.cc"],
    hdrs = ["transfer_slots.h"],
    deps = [":call"],
)

cc_library(
    name = "transfer",
    srcs = ["transfer.cc"],
    hdrs = ["transfer.h"],
    deps = [
        ":coverage",
        ":pool",
        ":transfer_slots",
        "//server/store:matrix_file",
    ],
)

cc_library(
    name = "gateway",
    srcs = glob(["gateway*.cc"]) + [
        "pool_model.cc",
        "pool_model.h",
    ],
    hdrs = glob(["gateway*.h"]),
    deps = [
        ":scheduler",
        ":sessions",
        ":step_admission",
        ":transfer",
        "//core:data_root",
        "//server/store",
    ],
)

genrule(
    name = "health_source",
    srcs = ["rpc/health.proto"],
    outs = [
        "rpc/health.pb.cc",
        "rpc/health.pb.h",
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
        "rpc/link_server.cc",
        "rpc/options.h",
        "rpc/public_server.cc",
        "rpc/strangers.cc",
        "rpc/strangers.h",
    ],
    hdrs = ["rpc/servers.h"],
    deps = [
        ":gateway",
        ":health",
        ":listener",
        ":supervisor",
        "//proto:link_grpc",
        "//proto:v1_grpc",
        "//server/files",
        "@conda//:grpc_reflection",
    ],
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
        "@conda//:cli11",
    ],
)

cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
    deps = ["//core:base"],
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
    deps = [":host"],
)

cc_library(
    name = "state_folder",
    srcs = ["state_folder.cc"],
    hdrs = ["state_folder.h"],
    deps = [
        ":host",
        "//core:secrets",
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
        ":host",
        ":http",
        ":rpc",
        ":state_folder",
        "//server/store",
        "@conda//:crypto",
    ],
)
