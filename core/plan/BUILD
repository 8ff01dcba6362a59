cc_library(
    name = "plan",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//core:gemm_strategy",
        "//core:wire",
        "//proto:v1",
    ],
    alwayslink = True,
)
