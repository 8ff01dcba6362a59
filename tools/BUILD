exports_files([
    "environments/sycl.yml",
    "mpirun.sh",
])

# No platform has this. The one in @platforms would need a download.
constraint_setting(name = "toolkit")

constraint_value(
    name = "missing_toolkit",
    constraint_setting = ":toolkit",
    visibility = ["//visibility:public"],
)
