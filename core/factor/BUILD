load("//tools:family.bzl", "family")

family(
    name = "factor",
    plan_deps = [
        "//core/product:plans",
    ],
    deps = [
        "//core/product",
    ],
)
