package(default_visibility = ["//visibility:public"])

cc_library(
    name = "cost",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//core:distribution",
    ],
)
