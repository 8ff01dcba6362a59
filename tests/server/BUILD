cc_test(
    name = "server_test",
    size = "small",
    srcs = [
        "admission_test.cc",
        "job_history_test.cc",
        "pool_model_test.cc",
        "shared_channel_test.cc",
        "step_admission_test.cc",
        "tiles_test.cc",
    ],
    deps = [
        "//core/host:shared_channel",
        "//core/host:shared_memory",
        "//server/jobs:job",
        "//server/jobs:pool_model",
        "//server/memory:admission",
        "//server/memory:step_admission",
        "//server/transfer:coverage",
        "//server/transfer:tiling",
        "//server/transfer:transfer_slots",
        "@conda//:gtest_main",
    ],
)
