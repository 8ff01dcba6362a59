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
