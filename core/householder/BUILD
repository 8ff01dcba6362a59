load("//tools:family.bzl", "family")

family(
    name = "householder",
    plan_deps = [
        "//core/factor:plans",
        "//core/spectral",
    ],
)
