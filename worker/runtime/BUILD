package(default_visibility = [
    "//tests:__subpackages__",
    "//worker/runtime:__subpackages__",
])

cc_library(
    name = "shards",
    srcs = [
        "block_copier.cc",
        "placement.cc",
        "shard_store.cc",
    ],
    hdrs = [
        "block_copier.h",
        "placement.h",
        "rank_state.h",
        "shard_store.h",
    ],
    deps = [
        "//core:wire",
        "//core/host:host_copy",
        "//proto:v1",
        "//worker/linalg",
    ],
)

cc_library(
    name = "steps",
    srcs = [
        "group_queue.cc",
        "run_group.cc",
        "step_scope.cc",
    ],
    hdrs = [
        "group_queue.h",
        "run_group.h",
        "step_scope.h",
    ],
    deps = [
        ":shards",
        "//core/host:shared_channel",
        "//core/plan",
        "//proto:link",
        "//worker/linalg/verify",
    ],
)

cc_library(
    name = "rates",
    srcs = ["rates.cc"],
    hdrs = ["rates.h"],
    deps = [
        "//core/diagnosis",
        "//worker/comm",
        "//worker/device:tensor_kernels",
    ],
)

cc_library(
    name = "gateway_link",
    srcs = ["gateway_link.cc"],
    hdrs = ["gateway_link.h"],
    deps = [
        "//core:base",
        "//core/link",
        "//proto:link_grpc",
    ],
)

cc_binary(
    name = "tilewise-rank",
    srcs = [
        "client_memories.cc",
        "client_memories.h",
        "data_server.cc",
        "data_server.h",
        "main.cc",
        "rank.cc",
        "rank.h",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        ":gateway_link",
        ":rates",
        ":steps",
        "//core/host:shared_memory",
        "//core/host:size_text",
        "//core/link:profile",
        "//worker:backend",
        "//worker/device/conformance",
        "//worker/runtime/operations",
    ],
)
