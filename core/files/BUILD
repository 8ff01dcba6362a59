load("//tools:family.bzl", "family")

family(
    name = "files",
    deps = [
        "//core/formats:npy",
        "//core/plan:planner",
    ],
)
