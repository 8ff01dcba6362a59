package(default_visibility = ["//visibility:public"])

cc_library(
    name = "link",
    hdrs = glob(["*.h"]),
    deps = [
        "//core/host:secrets",
    ],
)
