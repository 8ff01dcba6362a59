"""The two libraries of a family's folder in core/, found by the names of its files."""

def family(name, deps = [], plan_deps = [], exclude = []):
    """Builds `name` from the pure code that plans and algorithms share, and `plans` from *_plan.*."""
    native.cc_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_plan.cc"], allow_empty = True),
        hdrs = native.glob(["*.h"], exclude = ["*_plan.h"] + exclude, allow_empty = True),
        visibility = ["//visibility:public"],
        deps = ["//core/cost"] + deps,
    )

    # Each plan adds itself to a table, so nothing refers to it.
    native.cc_library(
        name = "plans",
        srcs = native.glob(["*_plan.cc"]),
        hdrs = native.glob(["*_plan.h"], allow_empty = True),
        visibility = ["//visibility:public"],
        deps = [name, "//core/plan:planner"] + plan_deps,
        alwayslink = True,
    )
