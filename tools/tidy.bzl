"""Runs clang-tidy on each C++ source as a cached build action: `bazel build --config=tidy //...`."""

load("@conda//:defs.bzl", "PREFIX")

def _clang_tidy(target, ctx):
    if CcInfo not in target or target.label.workspace_name or "generated" in ctx.rule.attr.tags:
        return []
    dependencies = getattr(ctx.rule.attr, "implementation_deps", [])
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [each[CcInfo].compilation_context for each in [target] + dependencies],
    )
    flags = ctx.actions.args()
    flags.add_all(["-std=c++20", "-DNDEBUG", "--gcc-toolchain=" + PREFIX])
    flags.add_all(["--target=x86_64-conda-linux-gnu", "-isystem", PREFIX + "/include"])
    flags.add("--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % PREFIX)

    # The compiler's warning finds what bugprone-reserved-identifier does, in a fraction of the time.
    flags.add("-Wreserved-identifier")

    # See precompile.sh. The unoptimized header also holds GoogleTest.
    level = "O0" if ctx.rule.attr.testonly else "O2"
    flags.add_all(["-" + level, "-include-pch", "%s/include/tilewise_precompiled.h.%s.pch" % (PREFIX, level)])
    flags.add_all(context.defines, format_each = "-D%s")
    flags.add_all(context.local_defines, format_each = "-D%s")
    flags.add_all(context.quote_includes, before_each = "-iquote")
    flags.add_all(context.system_includes, before_each = "-isystem")
    flags.add_all(context.includes, before_each = "-isystem")
    stamps = []
    for source in getattr(ctx.rule.files, "srcs", []):
        if source.extension != "cc" or not source.is_source:
            continue
        stamp = ctx.actions.declare_file("%s.tidy/%s" % (target.label.name, source.short_path))
        ctx.actions.run_shell(
            command = 'source=$1 stamp=$2; shift 2; clang-tidy --quiet "$source" -- "$@" && touch "$stamp"',
            arguments = [source.path, stamp.path, flags],
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
