package(default_visibility = ["//visibility:public"])

cc_library(
    name = "base",
    hdrs = [
        "link.h",
        "scalar.h",
        "shape.h",
        "status_macros.h",
        "view.h",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "host_copy",
    srcs = ["host_copy.cc"],
    hdrs = ["host_copy.h"],
    deps = [":base"],
)

cc_library(
    name = "distribution",
    srcs = ["distribution.cc"],
    hdrs = ["distribution.h"],
    deps = [":base"],
)

cc_library(
    name = "wire",
    srcs = ["wire.cc"],
    hdrs = ["wire.h"],
    deps = [
        ":base",
        ":distribution",
        "//proto:matrix",
    ],
)

cc_library(
    name = "data_root",
    srcs = ["data_root.cc"],
    hdrs = ["data_root.h"],
    deps = [
        ":base",
        "//proto:v1",
    ],
)

cc_library(
    name = "gemm_strategy",
    srcs = ["gemm_strategy.cc"],
    hdrs = ["gemm_strategy.h"],
    deps = [":distribution"],
)
