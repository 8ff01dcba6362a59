cc_test(
    name = "peer_test",
    size = "small",
    srcs = ["peer_test.cc"],
    deps = [
        "//server/auth:listener",
        "@conda//:gtest_main",
    ],
)
