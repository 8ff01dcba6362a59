cc_library(
    name = "verify",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//worker/linalg/householder",
    ],
)
