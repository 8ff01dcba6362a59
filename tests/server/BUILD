cc_test(
    name = "server_test",
    size = "small",
    srcs = [
        "admission_test.cc",
        "job_history_test.cc",
        "step_admission_test.cc",
        "tiles_test.cc",
    ],
    deps = [
        "//server:admission",
        "//server:coverage",
        "//server:scheduler",
        "//server:step_admission",
        "//server:tiling",
        "//server:transfer_slots",
        "@conda//:gtest_main",
    ],
)
