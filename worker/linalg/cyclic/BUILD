cc_library(
    name = "cyclic",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//core/cyclic",
        "//worker/device:cyclic",
        "//worker/linalg",
    ],
)
