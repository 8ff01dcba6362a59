load("//tools:family.bzl", "family")

family(
    name = "product",
    plan_deps = [
        "//core/verify:plans",
    ],
)
