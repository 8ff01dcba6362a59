"""Compiles the SYCL back end with Intel's compiler.

Its targets are manual, so only `./dev build sycl` needs the toolchain, which it installs.
"""

load("@conda//:defs.bzl", "PREFIX")

_TOOLCHAIN = PREFIX.rpartition("/")[0] + "/sycl"

# The rest of the program is built with this library and system.
_HOST = [
    "--gcc-toolchain=" + PREFIX,
    "--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % PREFIX,
    "--target=x86_64-conda-linux-gnu",
    "-fPIC",
    "-O2",
    # The default is fast math.
    "-fp-model=precise",
]

# A kernel is compiled for the user's device only when it is used.
_KERNELS = ["-fsycl", "-fsycl-device-code-split=per_kernel"]

# oneMKL's libraries do not name one another, and its threads are those of the runtime.
_LINKOPTS = ["-L%s/lib" % _TOOLCHAIN, "-Wl,--disable-new-dtags,-rpath,%s/lib" % _TOOLCHAIN] + [
    "-Wl,--push-state,--no-as-needed,-l:%s,--pop-state" % library
    for library in [
        "libmkl_sycl_blas.so.5",
        "libmkl_sycl_lapack.so.5",
        "libmkl_intel_ilp64.so.2",
        "libmkl_tbb_thread.so.2",
        "libmkl_core.so.2",
        "libsycl.so",
    ]
]

def _sycl_objects(ctx):
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [each[CcInfo].compilation_context for each in ctx.attr.deps],
    )
    flags = ["-std=c++20", "-DNDEBUG", "-DMKL_ILP64", "-iquote", "."]
    flags += ["-isystem", _TOOLCHAIN + "/include", "-idirafter", PREFIX + "/include"]
    flags += ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]

    # What element_math.h, careful_sums.h and random_numbers.h ask for.
    flags += ["-fwrapv", "-ffp-contract=off", "-Wno-overriding-option"]

    # Kernels read one memory as several types.
    flags.append("-fno-strict-aliasing")
    objects = []

    def compile(source, suffix, arguments):
        objects.append(ctx.actions.declare_file("%s/%s%s" % (ctx.label.name, source.basename, suffix)))
        ctx.actions.run(
            executable = _TOOLCHAIN + "/bin/icpx",
            arguments = _HOST + arguments + [source.path, "-o", objects[-1].path],
            inputs = depset([source, ctx.file._versions] + ctx.files.hdrs, transitive = [context.headers]),
            outputs = objects[-1:],
            mnemonic = "Icpx",
            use_default_shell_env = True,
        )

    for source in ctx.files.srcs:
        compile(source, ".pic.o", flags + ["-O1", "-c"])
    for source in ctx.files.kernels:
        compile(source, ".pic.o", flags + _KERNELS + ["-Xarch_host", "-O1", "-c"])

        # Wraps the kernels in an object that any linker takes.
        compile(objects[-1], ".kernels.pic.o", _KERNELS + ["-fsycl-link"])
    return DefaultInfo(files = depset(objects))

_objects = rule(
    implementation = _sycl_objects,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = [".h"]),
        "kernels": attr.label_list(allow_files = [".cc"]),
        "srcs": attr.label_list(allow_files = [".cc"]),
        "_versions": attr.label(default = "//tools:environments/sycl.yml", allow_single_file = True),
    },
)

def sycl_library(name, srcs, kernels = [], hdrs = [], deps = [], **kwargs):
    """A cc_library that uses SYCL and oneMKL.

    Args:
      name: the library.
      srcs: sources that only call the runtime.
      kernels: sources that also define kernels, and take twice as long.
      hdrs: their headers.
      deps: C++ libraries.
      **kwargs: for the cc_library.
    """
    objects = name + "_objects"
    _objects(name = objects, srcs = srcs, kernels = kernels, hdrs = hdrs, deps = deps, tags = ["manual"])
    native.cc_library(
        name = name,
        srcs = [objects],
        hdrs = hdrs,
        linkopts = _LINKOPTS,
        linkstatic = True,
        tags = ["manual"],
        deps = deps,
        # Nothing refers to the objects that register kernels.
        alwayslink = True,
        **kwargs
    )
