load("//tools:family.bzl", "family")

family(
    name = "arrays",
    plan_deps = ["//core/expression"],
)
