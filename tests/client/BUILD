cc_test(
    name = "sdk_test",
    size = "medium",
    srcs = [
        "faulty_proxy.cc",
        "faulty_proxy.h",
        "sdk_test.cc",
    ],
    data = ["//:programs"],
    deps = [
        "//client/cpp",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "advice_test",
    size = "small",
    srcs = ["advice_test.cc"],
    deps = [
        "//client/cli/advice",
        "@conda//:gtest_main",
    ],
)
