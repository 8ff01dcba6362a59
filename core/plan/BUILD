package(default_visibility = ["//visibility:public"])

cc_library(
    name = "planner",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//core:wire",
        "//core/cost",
        "//proto:v1",
    ],
)

# The planner with every operation.
cc_library(
    name = "plan",
    deps = [
        ":planner",
        "//core/arrays:plans",
        "//core/cyclic:plans",
        "//core/diagnosis:plans",
        "//core/factor:plans",
        "//core/factor/systems:plans",
        "//core/files:plans",
        "//core/householder:plans",
        "//core/indexing:plans",
        "//core/product:plans",
        "//core/spectral:plans",
        "//core/verify:plans",
    ],
)
