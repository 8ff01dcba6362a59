load("//tools:family.bzl", "family")

family(
    name = "spectral",
    plan_deps = [
        "//core/householder:plans",
    ],
)
