package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "matrix_file",
    srcs = ["matrix_file.cc"],
    hdrs = ["matrix_file.h"],
    deps = [
        "//core:wire",
        "//core/host:file",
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
    hdrs = ["store.h"],
    deps = [
        ":matrix_file",
        "//server/catalogue:sessions",
        "//server/jobs:job",
        "//server/pool",
    ],
)

cc_library(
    name = "durable_store",
    srcs = [
        "commit_mark.cc",
        "durable_store.cc",
        "journal.cc",
        "lineage.cc",
        "matrix_mover.cc",
        "migration.cc",
        "recover.cc",
        "replayer.cc",
        "resume.cc",
        "saver.cc",
        "state_files.cc",
        "tables.cc",
    ],
    hdrs = [
        "commit_mark.h",
        "durable_store.h",
        "journal.h",
        "lineage.h",
        "matrix_mover.h",
        "migration.h",
        "parts.h",
        "recover.h",
        "replayer.h",
        "resume.h",
        "saver.h",
        "state_files.h",
        "tables.h",
    ],
    deps = [
        ":database",
        ":store",
        "//server/jobs:scheduler",
        "//server/transfer",
    ],
)
