cc_library(
    name = "mpi",
    srcs = [
        "progress.cc",
        "staging.cc",
        "staging.h",
        "transport.cc",
        "world.cc",
    ],
    hdrs = [
        "progress.h",
        "transport.h",
        "world.h",
    ],
    visibility = ["//worker:__pkg__"],
    deps = [
        "//worker/comm",
        "//worker/device",
        "@conda//:mpi",
    ],
)
