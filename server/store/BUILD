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
        "commit_mark.cc",
        "journal.cc",
        "lineage.cc",
        "migration.cc",
        "recover.cc",
        "residency.cc",
        "residency_moves.cc",
        "state_files.cc",
        "store.cc",
        "store_histories.cc",
        "store_load.cc",
        "tables.cc",
    ],
    hdrs = [
        "commit_mark.h",
        "journal.h",
        "lineage.h",
        "migration.h",
        "recover.h",
        "residency.h",
        "state_files.h",
        "store.h",
        "tables.h",
    ],
    deps = [
        ":database",
        ":matrix_file",
        "//server:log",
        "//server:scheduler",
        "//server:sessions",
        "//server:transfer",
    ],
)
