"""Makes the conda environment, the CUDA toolkit and ROCm visible to Bazel."""

# Target name -> pkg-config packages. Conda's compiler finds the headers by itself.
_PACKAGES = {
    "absl": [
        "absl_cord",
        "absl_crc32c",
        "absl_log",
        "absl_log_globals",
        "absl_log_initialize",
        "absl_check",
        "absl_flat_hash_map",
        "absl_flat_hash_set",
        "absl_random_random",
        "absl_status",
        "absl_statusor",
        "absl_str_format",
        "absl_strings",
        "absl_synchronization",
        "absl_time",
    ],
    "grpc": ["grpc++", "protobuf"],
    "gtest": ["gmock", "gtest"],
    "gtest_main": ["gtest_main", "gmock", "gtest"],
    "mpi": ["ompi-c"],
    "openblas": ["openblas"],
    "protobuf": ["protobuf"],
    "zlib": ["zlib"],
}

# Libraries without a usable pkg-config file. Header-only ones link nothing.
_LIBRARIES = {
    "cli11": [],
    "crc32c": ["-lcrc32c"],
    "crypto": ["-lcrypto"],
    "fast_float": [],
    "grpc_reflection": ["-Wl,--push-state,--no-as-needed", "-lgrpc++_reflection", "-Wl,--pop-state"],
    "httplib": ["-lssl", "-lcrypto"],
    "json": [],
    "pmix": ["-lpmix"],
    "prometheus": ["-lprometheus-cpp-core"],
    "scalapack": ["-lscalapack"],
    "sqlite": ["-lsqlite3"],
    "yaml": ["-lyaml-cpp"],
}

# Selects a variant of precompiled.h.
_DEFINES = {"grpc": ["TILEWISE_USES_GRPC"]}

def _conda_repository(ctx):
    prefix = ctx.getenv("TILEWISE_PREFIX") or fail("run Bazel as `./dev bazel ...`")
    ctx.watch(prefix + "/environment.yml")
    libraries = dict(_LIBRARIES)
    for name, packages in _PACKAGES.items():
        found = ctx.execute(
            [prefix + "/bin/pkg-config", "--libs-only-l"] + packages,
            environment = {"PKG_CONFIG_PATH": prefix + "/lib/pkgconfig"},
        )
        if found.return_code:
            fail(found.stderr)
        libraries[name] = [flag for flag in found.stdout.strip().split(" ") if flag] + ["-pthread"]
    ctx.file("BUILD", "\n".join([
        'cc_library(name = %r, linkopts = %r, defines = %r, visibility = ["//visibility:public"])' %
        (name, flags, _DEFINES.get(name, []))
        for name, flags in libraries.items()
    ]))
    ctx.file("defs.bzl", "PREFIX = %r\n" % prefix)

conda_repository = repository_rule(implementation = _conda_repository, local = True)

_CUDA_BUILD = """
package(default_visibility = ["//visibility:public"])

cc_library(name = "headers", hdrs = glob(["include/**"]), includes = ["include", "include/cccl"])

[
    cc_library(name = name, linkopts = ["-L{home}/lib64"] + flags, deps = [":headers"])
    for name, flags in {{
        "cublas": ["-lcublas", "-lcublasLt"],
        "cusolver": ["-lcusolver"],
        "nccl": ["{nccl}"],
        "runtime": ["-lcudart_static", "-ldl", "-lrt"],
    }}.items()
]
"""

# `./dev` sets the variables from what find_cuda.sh prints.
def _cuda_repository(ctx):
    home = ctx.getenv("CUDA_HOME", "")
    nccl = "-lnccl"
    nccl_header = ctx.getenv("NCCL_HEADER", "")
    if home and nccl_header == home + "/include/nccl.h":
        ctx.symlink(home + "/include", "include")
    elif home:
        # Only these two files of NCCL's folders are used: the system's also hold another C library.
        for entry in ctx.path(home + "/include").readdir():
            if entry.basename != "nccl.h":
                ctx.symlink(entry, "include/" + entry.basename)
        ctx.symlink(nccl_header, "include/nccl.h")
        nccl = ctx.getenv("NCCL_LIBRARY")
    ctx.file("BUILD", _CUDA_BUILD.format(home = home, nccl = nccl))
    ctx.file("defs.bzl", "HAS_CUDA = %r\nCUDA_HOME = %r\n" % (bool(home), home))

cuda_repository = repository_rule(implementation = _cuda_repository, local = True)

_ROCM_BUILD = """
package(default_visibility = ["//visibility:public"])

cc_library(
    name = "headers",
    hdrs = glob(["include/**"]),
    defines = ["__HIP_PLATFORM_AMD__"],
    includes = ["include"],
)

[
    cc_library(
        name = name,
        linkopts = ["-L{home}/lib", "-Wl,-rpath,{installed}/lib", "-l" + name],
        deps = [":headers"],
    )
    for name in ["amdhip64", "rccl", "rocblas", "rocsolver", "roctx64"]
]
"""

def _rocm_repository(ctx):
    home = ctx.getenv("TILEWISE_ROCM", "")
    if home:
        ctx.symlink(home + "/include", "include")
    ctx.file("defs.bzl", "HAS_ROCM = %r\n" % bool(home))

    # `home` may hold only stubs, which must not be found at run time.
    ctx.file("BUILD", _ROCM_BUILD.format(home = home, installed = ctx.getenv("ROCM_PATH", "/opt/rocm")))

rocm_repository = repository_rule(implementation = _rocm_repository, local = True)
