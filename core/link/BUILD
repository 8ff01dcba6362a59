package(default_visibility = ["//visibility:public"])

cc_library(
    name = "link",
    hdrs = [
        "link.h",
        "link_proof.h",
    ],
    deps = [
        "//core/host:secrets",
    ],
)

cc_library(
    name = "profile",
    hdrs = ["profile.h"],
    deps = [
        "//core/cost:device_profile",
        "//proto:link",
    ],
)
