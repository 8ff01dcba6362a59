package(default_visibility = [
    "//bench:__subpackages__",
    "//client:__subpackages__",
    "//examples:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "local_pool",
    srcs = ["internal/local_pool.cc"],
    hdrs = [
        "internal/local_pool.h",
        "options.h",
    ],
    deps = ["//core:distribution"],
)

cc_library(
    name = "transport",
    srcs = [
        "internal/endpoint.cc",
        "internal/transport.cc",
    ],
    hdrs = [
        "internal/endpoint.h",
        "internal/transport.h",
        "options.h",
    ],
    deps = [
        "//core:distribution",
        "//core/host:secrets",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

# The headers beside this file are public, and those in internal/ are not.
cc_library(
    name = "cpp",
    srcs = glob(
        [
            "*.cc",
            "internal/*",
        ],
        exclude = [
            "internal/endpoint.*",
            "internal/local_pool.*",
            "internal/transport.*",
        ],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        ":local_pool",
        ":transport",
        "//core:base",
        "//core:distribution",
        "//core:wire",
        "//core/arrays:plans",
        "//core/cyclic",
        "//core/expression:program",
        "//core/formats",
        "//core/host:host_copy",
        "//core/host:message_socket",
        "//core/host:shared_memory",
        "//core/plan",
        "//proto:batch",
        "//proto:local",
        "//proto:v1",
    ],
    alwayslink = True,
)

# The SDK as the release carries it.
cc_binary(
    name = "libtilewise.so",
    linkopts = ["-Wl,-soname,libtilewise.so.0,-z,defs"],
    linkshared = True,
    visibility = ["//:__pkg__"],
    deps = [":cpp"],
)
