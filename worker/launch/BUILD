cc_binary(
    name = "tilewise-launch",
    srcs = [
        "main.cc",
        "pmix_abi.h",
        "pmix_server.cc",
        "pmix_server.h",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        "//core:base",
        "//core/host:secrets",
        "@conda//:pmix",
    ],
)
