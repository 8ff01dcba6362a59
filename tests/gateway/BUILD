cc_test(
    name = "model_test",
    size = "medium",
    srcs = [
        "fake_rank.cc",
        "fake_rank.h",
        "fake_service.cc",
        "fake_service.h",
        "model_test.cc",
    ],
    deps = [
        "//server/calls",
        "@conda//:gtest_main",
    ],
)
