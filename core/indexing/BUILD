load("//tools:family.bzl", "family")

family(
    name = "indexing",
    exclude = ["sort_bytes.h"],
    deps = [
        ":sort_bytes",
        "//core/arrays",
    ],
)

cc_library(
    name = "sort_bytes",
    hdrs = ["sort_bytes.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//core:base",
        "//core/cost:device_profile",
    ],
)
