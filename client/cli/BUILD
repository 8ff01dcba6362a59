cc_library(
    name = "command",
    srcs = [
        "command.cc",
        "parser.cc",
    ],
    hdrs = ["command.h"],
    # Parsing runs once, and CLI11 takes far longer to compile with the optimizer.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        "//core:base",
        "//core/link",
        "@conda//:cli11",
    ],
)

cc_binary(
    name = "tilewise",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "command.*",
            "parser.cc",
        ],
    ),
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":command",
        "//client/cli/advice",
        "//client/cpp",
        "//client/cpp:local_pool",
        "//core/formats",
        "//core/host:file",
        "//core/host:secrets",
        "//core/host:size_text",
        "//core/plan:planner",
        "//proto:v1",
        "@conda//:json",
        "@conda//:yaml",
    ],
)
