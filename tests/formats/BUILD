cc_test(
    name = "spool_test",
    size = "small",
    srcs = ["spool_test.cc"],
    deps = [
        "//core/formats",
        "//server/files:spool",
        "@conda//:gtest_main",
        "@conda//:zlib",
    ],
)
