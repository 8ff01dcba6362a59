cc_test(
    name = "server_test",
    size = "small",
    srcs = [
        "admission_test.cc",
        "host_admission_test.cc",
        "tiles_test.cc",
    ],
    deps = [
        "//server:admission",
        "//server:coverage",
        "//server:host_admission",
        "//server:tiling",
        "//server:transfer_slots",
        "@conda//:gtest_main",
    ],
)
