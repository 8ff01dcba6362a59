load("//tools:mpi_test.bzl", "mpi_test")
load("//tools:stage.bzl", "stage")

cc_binary(
    name = "libstand_in.so",
    testonly = True,
    srcs = ["stand_in_plugin.cc"],
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    linkshared = True,
    deps = [
        "//tests/support:minimal_device",
        "//worker:backend_plugin",
    ],
)

# For the end-to-end tests.
stage(
    name = "plugins",
    testonly = True,
    srcs = [":libstand_in.so"],
)

mpi_test(
    name = "start_test",
    srcs = [
        "group_queue_test.cc",
        "start_test.cc",
    ],
    data = [":libstand_in.so"],
    ranks = [2],
    deps = [
        "//tests/support:mpi_main",
        "//worker/runtime:steps",
    ],
)
