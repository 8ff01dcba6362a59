load("//tools:family.bzl", "family")

family(
    name = "cyclic",
    exclude = ["history.h"],
)

# Apart, because a distribution knows the size of a history.
cc_library(
    name = "history",
    hdrs = [
        "history.h",
    ],
    visibility = ["//core:__pkg__"],
    deps = [
        "//core:base",
    ],
)
