"""Compiles CUDA kernels with nvcc."""

load("@conda//:defs.bzl", "PREFIX")
load("@cuda//:defs.bzl", "CUDA_HOME", "HAS_CUDA")

# For `target_compatible_with`: without a toolkit, `//...` leaves the target out.
NEEDS_CUDA = [] if HAS_CUDA else ["//tools:missing_toolkit"]

def _cuda_object(ctx):
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [each[CcInfo].compilation_context for each in ctx.attr.deps],
    )
    output = ctx.actions.declare_file(ctx.label.name + ".pic.o")
    flags = ctx.actions.args()
    flags.add_all(["-ccbin", PREFIX + "/bin/g++", "-std=c++20", "-O3", "-DNDEBUG", "-I."])
    flags.add_all(["-Xcompiler=-fPIC,-Wall,-Wextra,-Wno-missing-field-initializers", "-Werror=all-warnings"])

    # False alarms about template lambdas and constrained conversions in core/.
    flags.add("-diag-suppress=445,554")

    if ctx.file.src.basename.endswith("_hopper.cu"):
        # Its instructions exist on no other card.
        flags.add("-gencode=arch=compute_90a,code=sm_90a")
    elif ctx.file.src.basename.endswith("_mma.cu"):
        # It has other instructions from Hopper on, so it is compiled twice.
        flags.add("-gencode=arch=compute_80,code=sm_80")
        flags.add("-gencode=arch=compute_90,code=[sm_90,compute_90]")
    else:
        # Machine code for Ampere and Hopper, and PTX that the driver compiles for later cards.
        flags.add("-gencode=arch=compute_80,code=[sm_80,sm_90,compute_80]")
    flags.add_all(["-c", ctx.file.src, "-o", output])
    ctx.actions.run(
        executable = CUDA_HOME + "/bin/nvcc",
        arguments = [flags],
        inputs = depset([ctx.file.src] + ctx.files.hdrs, transitive = [context.headers]),
        outputs = [output],
        mnemonic = "Nvcc",
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset([output]))

_object = rule(
    implementation = _cuda_object,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = [".h", ".cuh"]),
        "src": attr.label(allow_single_file = [".cu"]),
    },
)

def cuda_library(name, srcs, hdrs, deps = []):
    """A cc_library whose `srcs` are .cu files and the .cuh headers that they share.

    Args:
      name: the library.
      srcs: .cu and .cuh files.
      hdrs: headers that plain C++ can include.
      deps: C++ libraries.
    """
    shared = [src for src in srcs if src.endswith(".cuh")]
    objects = {src.replace(".", "_"): src for src in srcs if src not in shared}
    for target, src in objects.items():
        _object(
            name = target,
            src = src,
            hdrs = hdrs + shared,
            deps = deps,
            target_compatible_with = NEEDS_CUDA,
        )
    native.cc_library(
        name = name,
        srcs = objects.keys(),
        hdrs = hdrs,
        deps = deps + ["@cuda//:runtime"],
        linkstatic = True,
        target_compatible_with = NEEDS_CUDA,
    )
