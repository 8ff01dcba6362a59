load("//tools:stage.bzl", "stage")

exports_files([".clang-tidy"])

# What `./dev build` puts in build/bin. The programs look for one another in their own folder.
stage(
    name = "programs",
    srcs = [
        "//client/cli:tilewise",
        "//server:tilewise-gateway",
        "//worker/runtime:tilewise-rank",
    ],
    visibility = ["//visibility:public"],
)
