cc_library(
    name = "householder",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//core/householder",
        "//worker/linalg/factor",
    ],
)
