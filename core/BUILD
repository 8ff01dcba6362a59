package(default_visibility = ["//visibility:public"])

cc_library(
    name = "base",
    hdrs = [
        "precision.h",
        "scalar.h",
        "shape.h",
        "status_macros.h",
        "view.h",
    ],
    deps = [
        "//core/errors",
        "@conda//:absl",
    ],
)

cc_library(
    name = "distribution",
    srcs = [
        "distribution.cc",
    ],
    hdrs = [
        "distribution.h",
    ],
    deps = [
        ":base",
        "//core/cost:device_profile",
        "//core/cyclic:history",
    ],
)

cc_library(
    name = "wire",
    srcs = [
        "wire.cc",
    ],
    hdrs = [
        "wire.h",
    ],
    deps = [
        ":distribution",
        "//proto:matrix",
        "@conda//:crc32c",
    ],
)
