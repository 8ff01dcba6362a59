cc_library(
    name = "cyclic",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//core:ring",
        "//worker/device:cyclic",
        "//worker/linalg:redistribute",
    ],
)
