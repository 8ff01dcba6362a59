package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "mpi_main",
    testonly = True,
    hdrs = ["backend.h"],
    deps = [
        "//worker:backend",
        "@conda//:gtest",
    ],
)
