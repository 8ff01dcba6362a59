package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "matrix_file",
    srcs = ["matrix_file.cc"],
    hdrs = ["matrix_file.h"],
    deps = [
        "//core:file",
        "//core:wire",
        "//proto:shared_tiles",
    ],
)

cc_library(
    name = "database",
    srcs = ["database.cc"],
    hdrs = ["database.h"],
    deps = [
        "//core:base",
        "@conda//:sqlite",
    ],
)

cc_library(
    name = "store",
    srcs = [
        "journal.cc",
        "lineage.cc",
        "residency.cc",
        "residency_moves.cc",
        "store.cc",
        "store_histories.cc",
        "store_load.cc",
    ],
    hdrs = [
        "journal.h",
        "lineage.h",
        "residency.h",
        "store.h",
    ],
    deps = [
        ":database",
        ":matrix_file",
        "//server:log",
        "//server:scheduler",
        "//server:transfer",
    ],
)
