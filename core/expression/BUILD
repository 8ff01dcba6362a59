package(default_visibility = ["//visibility:public"])

cc_library(
    name = "careful_sums",
    hdrs = ["careful_sums.h"],
)

cc_library(
    name = "functions",
    hdrs = [
        "element_math.h",
        "functions.h",
        "rare_math.h",
        "vector_math.h",
    ],
    deps = [
        ":careful_sums",
        ":program",
    ],
)

cc_library(
    name = "program",
    hdrs = ["program.h"],
    deps = ["//core:base"],
)

cc_library(
    name = "expression",
    srcs = ["expression.cc"],
    hdrs = ["expression.h"],
    deps = [":functions"],
)
