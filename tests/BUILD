load("//tools:stage.bzl", "stage")

# The suites that gpu.sh runs.
stage(
    name = "gpu_programs",
    testonly = True,
    srcs = [
        "//tests/arrays:arrays_test",
        "//tests/comm:comm_test",
        "//tests/cyclic:cyclic_test",
        "//tests/device:device_test",
        "//tests/factor:factor_test",
        "//tests/files:files_test",
        "//tests/householder:householder_test",
        "//tests/indexing:indexing_test",
        "//tests/product:product_test",
        "//tests/spectral:spectral_test",
        "//tests/verify:verify_test",
    ],
)
