load(":tidy.bzl", "tidy_header")

exports_files([
    "environments/sycl.yml",
    "mpirun.sh",
    "precompiled.h",
])

tidy_header(
    name = "tidy_plain",
    tags = ["manual"],
    visibility = ["//visibility:public"],
)

tidy_header(
    name = "tidy_with_v1",
    tags = ["manual"],
    visibility = ["//visibility:public"],
    deps = ["//proto:v1"],
)

tidy_header(
    name = "tidy_with_link",
    tags = ["manual"],
    visibility = ["//visibility:public"],
    deps = ["//proto:link"],
)

tidy_header(
    name = "tidy_for_tests",
    for_tests = True,
    tags = ["manual"],
    visibility = ["//visibility:public"],
    deps = ["//proto:v1"],
)

# No platform has this. The one in @platforms would need a download.
constraint_setting(name = "toolkit")

constraint_value(
    name = "missing_toolkit",
    constraint_setting = ":toolkit",
    visibility = ["//visibility:public"],
)
