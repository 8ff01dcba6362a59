workspace(name = "tilewise")

local_repository(
    name = "rules_cc",
    path = "tools/rules_cc",
)

load("//tools:repositories.bzl", "conda_repository", "cuda_repository", "rocm_repository")

conda_repository(name = "conda")

cuda_repository(name = "cuda")

rocm_repository(name = "rocm")
