package(default_visibility = ["//visibility:public"])

cc_library(
    name = "cost",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["device_profile.h"],
    ),
    deps = [
        "//core:distribution",
    ],
)

cc_library(
    name = "device_profile",
    hdrs = ["device_profile.h"],
    deps = ["//core:base"],
)
