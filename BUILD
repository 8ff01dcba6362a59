load("@cuda//:defs.bzl", "HAS_CUDA")
load("//tools:stage.bzl", "stage")

exports_files([".clang-tidy"])

# What `./dev build` puts in build/bin. The programs look for one another in their own folder.
stage(
    name = "programs",
    srcs = [
        "//client/cli:tilewise",
        "//client/cpp:libtilewise.so",
        "//server:tilewise-gateway",
        "//worker/launch:tilewise-launch",
        "//worker/runtime:tilewise-rank",
    ] + (["//worker:libtilewise_cuda.so"] if HAS_CUDA else []),
    visibility = ["//visibility:public"],
)
