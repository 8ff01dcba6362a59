cc_test(
    name = "plan_test",
    size = "small",
    srcs = ["plan_test.cc"],
    deps = [
        "//core/plan",
        "@conda//:gtest_main",
    ],
)
