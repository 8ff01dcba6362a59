package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "calls",
    srcs = [
        "batches.cc",
        "downloads.cc",
        "jobs.cc",
        "names.cc",
        "pool.cc",
        "quota.cc",
        "run.cc",
        "sessions.cc",
        "submission.cc",
        "uploads.cc",
    ],
    hdrs = [
        "batches.h",
        "downloads.h",
        "jobs.h",
        "names.h",
        "pool.h",
        "quota.h",
        "run.h",
        "sessions.h",
        "submission.h",
        "uploads.h",
    ],
    deps = [
        "//proto:batch",
        "//server:gateway",
        "//server/jobs:pool_model",
        "//server/memory:step_admission",
        "//server/transfer:client_memory",
    ],
)
