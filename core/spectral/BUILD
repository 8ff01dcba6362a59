load("//tools:family.bzl", "family")

family(
    name = "spectral",
    exclude = ["chase_layout.h"],
    plan_deps = [
        "//core/factor:plans",
        "//core/householder:plans",
        "//core/verify:plans",
    ],
    deps = [
        ":chase_layout",
        "//core/factor",
        "//core/householder",
    ],
)

# Apart from the rest, because GPU kernels include it.
cc_library(
    name = "chase_layout",
    hdrs = ["chase_layout.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//core:base",
        "//core/expression:careful_sums",
    ],
)
