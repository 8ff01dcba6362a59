cc_library(
    name = "conformance",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "conformance.h",
            "self_test.h",
        ],
    ),
    hdrs = [
        "conformance.h",
        "self_test.h",
    ],
    implementation_deps = [
        "//core/diagnosis",
        "//core/expression",
        "//core/host:host_copy",
        "//core/host:secrets",
        "//core/host:user_folder",
        "//core/link",
        "//worker/device:cyclic",
        "//worker/device:factor_kernels",
        "//worker/device:index_kernels",
        "//worker/device:lapack",
        "//worker/device:probe_kernels",
        "//worker/device:spectral_kernels",
        "//worker/device/cpu",
    ],
    visibility = [
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = ["//worker/device"],
)
