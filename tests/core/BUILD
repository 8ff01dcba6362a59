cc_test(
    name = "host_copy_test",
    size = "small",
    srcs = ["host_copy_test.cc"],
    deps = [
        "//core/host:host_copy",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "plan_test",
    size = "small",
    srcs = ["plan_test.cc"],
    deps = [
        "//core/plan",
        "@conda//:gtest_main",
    ],
)
