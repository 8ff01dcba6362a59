cc_test(
    name = "peer_test",
    size = "small",
    srcs = ["peer_test.cc"],
    deps = [
        "//server:listener",
        "@conda//:gtest_main",
    ],
)
