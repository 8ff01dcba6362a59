package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "job",
    srcs = [
        "batch_plan.cc",
        "job.cc",
        "job_history.cc",
        "job_plan.cc",
        "job_queue.cc",
        "request_identity.cc",
        "timeline.cc",
    ],
    hdrs = [
        "batch_plan.h",
        "job.h",
        "job_history.h",
        "job_plan.h",
        "job_queue.h",
        "request_identity.h",
        "timeline.h",
    ],
    deps = [
        "//core/files",
        "//core/host:secrets",
        "//core/plan",
        "//proto:link",
        "//server/catalogue",
    ],
)

cc_library(
    name = "scheduler",
    srcs = [
        "job_log.cc",
        "job_table.cc",
        "scheduler.cc",
        "wanted_work.cc",
    ],
    hdrs = [
        "job_log.h",
        "job_table.h",
        "scheduler.h",
        "wanted_work.h",
    ],
    deps = [
        ":job",
        "//server/memory:residency",
        "//server/monitor:log",
        "//server/monitor:metrics",
    ],
)

cc_library(
    name = "pool_model",
    srcs = ["pool_model.cc"],
    hdrs = ["pool_model.h"],
    deps = [
        "//core:wire",
        "//core/cost",
        "//server/base:fields",
    ],
)
