"""Compiles the GPU kernels for AMD's cards."""

load("@conda//:defs.bzl", "PREFIX")
load("@rocm//:defs.bzl", "HAS_ROCM")

# For `target_compatible_with`: only `./dev build hip` has the toolchain.
NEEDS_HIP = [] if HAS_ROCM else ["//tools:missing_toolkit"]

# HIP marks every error code as one to be used, even those that a later call reports.
HIP_COPTS = ["-Wno-unused-result"]

ARCHITECTURES = ["gfx90a", "gfx942"]

def _hip_objects(ctx):
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [each[CcInfo].compilation_context for each in ctx.attr.deps],
    )

    # `./dev build hip` installs tools/environments/hip.yml there.
    toolchain = PREFIX.rpartition("/")[0] + "/hip"
    flags = ctx.actions.args()
    flags.add_all(["-x", "hip", "-std=c++20", "-O3", "-DNDEBUG", "-fPIC", "-I."])
    flags.add_all(["--gcc-toolchain=" + PREFIX, "--target=x86_64-conda-linux-gnu"])
    flags.add("--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % PREFIX)
    flags.add_all(context.system_includes, before_each = "-isystem")
    flags.add_all(["-isystem", PREFIX + "/include"])
    flags.add_all(ARCHITECTURES, format_each = "--offload-arch=%s")
    flags.add_all(["--no-offload-new-driver", "-B%s/bin" % toolchain])
    flags.add_all(["--rocm-path=external/rocm", "--hip-version=6.4.0"])
    flags.add("--rocm-device-lib-path=%s/lib/amdgcn/bitcode" % toolchain)

    # As nvcc does.
    flags.add_all(["-include", "cuda_runtime.h"])

    # ROCm 6's headers read this, which only older compilers define.
    flags.add("-D__AMDGCN_WAVEFRONT_SIZE=64")

    # Sums in twice the precision, and random numbers, need products that fuse with no later statement.
    flags.add("-ffp-contract=on")
    flags.add_all(["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"])
    flags.add_all(["-Wno-sign-compare", "-Wno-unused-value"])

    shared = [file for file in ctx.files.srcs if file.extension != "cu"]
    objects = []
    for source in [file for file in ctx.files.srcs if file not in shared]:
        output = ctx.actions.declare_file(source.basename.removesuffix(".cu") + ".pic.o")
        lenient = ["-Wno-pass-failed"] if source.basename in ctx.attr.missed_hints else []
        ctx.actions.run(
            executable = PREFIX + "/bin/clang++",
            arguments = [flags, "-c", source.path, "-o", output.path] + lenient,
            inputs = depset([source] + shared, transitive = [context.headers]),
            outputs = [output],
            mnemonic = "HipCompile",
            use_default_shell_env = True,
        )
        objects.append(output)
    return DefaultInfo(files = depset(objects))

hip_objects = rule(
    doc = "An object for each .cu file of `srcs`, whose other files are headers.",
    implementation = _hip_objects,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "missed_hints": attr.string_list(doc = "Files whose hints for speed the compiler need not meet."),
        "srcs": attr.label_list(allow_files = True),
    },
)
