package(default_visibility = ["//visibility:public"])

cc_library(
    name = "careful_sums",
    hdrs = ["careful_sums.h"],
)
