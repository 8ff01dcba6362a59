load("//tools:family.bzl", "family")

# These steps may turn to QR, whose family builds on the folder above.
family(
    name = "systems",
    plan_deps = [
        "//core/factor:plans",
        "//core/householder:plans",
    ],
)
