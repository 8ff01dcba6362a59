cc_library(
    name = "plan",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//core:array_strategy",
        "//core:factor_strategy",
        "//core:gram_operands",
        "//core:gram_strategy",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//core:bands",
        "//core:data_root",
        "//core:gemm_strategy",
        "//core:least_squares_strategy",
        "//core:qr_strategy",
        "//core:ring",
        "//core:triangular_strategy",
        "//core:wire",
        "//proto:v1",
    ],
    alwayslink = True,
)
