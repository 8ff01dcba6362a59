package(default_visibility = ["//visibility:public"])

cc_library(
    name = "base",
    hdrs = [
        "link.h",
        "precision.h",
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
    hdrs = [
        "distribution.h",
        "history.h",
    ],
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
        "@conda//:crc32c",
    ],
)

cc_library(
    name = "data_root",
    srcs = ["data_root.cc"],
    hdrs = ["data_root.h"],
    deps = [
        ":base",
        ":file",
        ":npy",
        ":wire",
        "//proto:v1",
    ],
)

cc_library(
    name = "gemm_strategy",
    srcs = ["gemm_strategy.cc"],
    hdrs = ["gemm_strategy.h"],
    deps = [":distribution"],
)

cc_library(
    name = "array_strategy",
    srcs = ["array_strategy.cc"],
    hdrs = ["array_strategy.h"],
    deps = [":gemm_strategy"],
)

cc_library(
    name = "verify_strategy",
    srcs = ["verify_strategy.cc"],
    hdrs = ["verify_strategy.h"],
    deps = [":gemm_strategy"],
)

cc_library(
    name = "check_strategy",
    srcs = ["check_strategy.cc"],
    hdrs = ["check_strategy.h"],
    deps = [
        ":qr_strategy",
        ":triangular_strategy",
        ":verify_strategy",
    ],
)

cc_library(
    name = "bands",
    hdrs = ["bands.h"],
    deps = [":base"],
)

cc_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    deps = [":base"],
)

cc_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    deps = [
        ":base",
        ":file",
    ],
)

cc_library(
    name = "triangular_strategy",
    srcs = ["triangular_strategy.cc"],
    hdrs = ["triangular_strategy.h"],
    deps = [":gemm_strategy"],
)

cc_library(
    name = "factor_strategy",
    srcs = ["factor_strategy.cc"],
    hdrs = ["factor_strategy.h"],
    deps = [":triangular_strategy"],
)

cc_library(
    name = "gram_operands",
    srcs = ["gram_operands.cc"],
    hdrs = ["gram_operands.h"],
    deps = [
        ":base",
        "//proto:v1",
    ],
)

cc_library(
    name = "gram_strategy",
    srcs = ["gram_strategy.cc"],
    hdrs = ["gram_strategy.h"],
    deps = [":factor_strategy"],
)

cc_library(
    name = "ring",
    hdrs = [
        "ring.h",
        "ring_placement.h",
    ],
    deps = [":distribution"],
)

cc_library(
    name = "qr_strategy",
    srcs = ["qr_strategy.cc"],
    hdrs = ["qr_strategy.h"],
    deps = [":gemm_strategy"],
)

cc_library(
    name = "least_squares_strategy",
    srcs = ["least_squares_strategy.cc"],
    hdrs = ["least_squares_strategy.h"],
    deps = [
        ":qr_strategy",
        ":triangular_strategy",
    ],
)

cc_library(
    name = "shared_memory",
    srcs = ["shared_memory.cc"],
    hdrs = ["shared_memory.h"],
    deps = [":base"],
)

cc_library(
    name = "secrets",
    srcs = ["secrets.cc"],
    hdrs = [
        "link_proof.h",
        "secrets.h",
    ],
    deps = [
        ":base",
        "@conda//:absl",
        "@conda//:crypto",
    ],
)

cc_library(
    name = "size_text",
    hdrs = ["size_text.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "svd_strategy",
    srcs = ["svd_strategy.cc"],
    hdrs = ["svd_strategy.h"],
    deps = [
        ":qr_strategy",
        ":triangular_strategy",
    ],
)

cc_library(
    name = "moduli",
    srcs = ["moduli.cc"],
    hdrs = ["moduli.h"],
    deps = [":base"],
)

cc_library(
    name = "emulation_strategy",
    srcs = ["emulation_strategy.cc"],
    hdrs = ["emulation_strategy.h"],
    deps = [
        ":gemm_strategy",
        ":moduli",
    ],
)

cc_library(
    name = "traffic",
    srcs = ["traffic.cc"],
    hdrs = ["traffic.h"],
    deps = [":distribution"],
)

cc_library(
    name = "cost_model",
    srcs = ["cost_model.cc"],
    hdrs = ["cost_model.h"],
    deps = [":distribution"],
)

cc_library(
    name = "layered_strategy",
    srcs = ["layered_strategy.cc"],
    hdrs = ["layered_strategy.h"],
    deps = [":gemm_strategy"],
)

cc_library(
    name = "product_strategy",
    srcs = ["product_strategy.cc"],
    hdrs = ["product_strategy.h"],
    deps = [
        ":cost_model",
        ":layered_strategy",
        ":traffic",
    ],
)

cc_library(
    name = "streaming_strategy",
    srcs = ["streaming_strategy.cc"],
    hdrs = ["streaming_strategy.h"],
    deps = [":qr_strategy"],
)
