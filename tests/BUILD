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
        "//tests/linalg:gemm_test",
        "//tests/qr:qr_test",
        "//tests/solve:solve_test",
        "//tests/svd:svd_test",
    ],
)
