# These may turn to QR, whose family builds on the folder above.
cc_library(
    name = "systems",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//tests:__subpackages__",
        "//worker:__subpackages__",
    ],
    deps = [
        "//worker/linalg/factor",
        "//worker/linalg/householder",
        "//worker/linalg/verify",
    ],
)
