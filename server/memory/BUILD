package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "admission",
    srcs = ["admission.cc"],
    hdrs = ["admission.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "step_admission",
    srcs = ["step_admission.cc"],
    hdrs = ["step_admission.h"],
    deps = [
        "//core:distribution",
        "//proto:v1",
        "@conda//:absl",
    ],
)

cc_library(
    name = "residency",
    srcs = ["residency.cc"],
    hdrs = ["residency.h"],
    deps = [
        "//core/plan",
        "//server/catalogue",
        "//server/pool",
        "//server/store",
    ],
)
