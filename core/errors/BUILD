cc_library(
    name = "errors",
    hdrs = ["cause.h"],
    visibility = ["//visibility:public"],
    deps = ["@conda//:absl"],
)
