cc_library(
    name = "mpi",
    srcs = [
        "interfaces.cc",
        "interfaces.h",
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
