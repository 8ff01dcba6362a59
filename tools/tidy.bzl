"""Runs clang-tidy on each C++ source as a cached build action: `bazel build --config=tidy //...`."""

load("@conda//:defs.bzl", "PREFIX")

def _merged_context(targets):
    return cc_common.merge_compilation_contexts(
        compilation_contexts = [each[CcInfo].compilation_context for each in targets],
    )

def _flags(ctx, context, for_tests):
    flags = ctx.actions.args()
    flags.add_all(["-std=c++20", "-DNDEBUG", "--gcc-toolchain=" + PREFIX])
    flags.add_all(["--target=x86_64-conda-linux-gnu", "-isystem", PREFIX + "/include"])
    flags.add("--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % PREFIX)

    # Without this, precompiled.h also has GoogleTest.
    if not for_tests:
        flags.add("-O2")
    flags.add_all(context.quote_includes, before_each = "-iquote")
    flags.add_all(context.system_includes, before_each = "-isystem")
    flags.add_all(context.includes, before_each = "-isystem")
    return flags

def _tidy_header(ctx):
    context = _merged_context(ctx.attr.deps)
    source = ctx.actions.declare_file(ctx.label.name + ".h")
    generated = [header.path for header in context.headers.to_list() if not header.is_source]
    ctx.actions.write(source, "".join(['#include "%s"\n' % path for path in [ctx.file._libraries.path] + generated]))
    output = ctx.actions.declare_file(ctx.label.name + ".pch")
    flags = _flags(ctx, context, ctx.attr.for_tests)
    flags.add_all(["--no-default-config", "-iquote.", "-x", "c++-header", source, "-o", output])

    # Every run of clang-tidy walks this code but reports nothing in it, so the bodies are left out.
    # The texts are embedded because the sandbox that holds them goes.
    flags.add_all(["-skip-function-bodies", "-fmodules-embed-all-files"], before_each = "-Xclang")
    flags.add("-fpch-instantiate-templates")
    ctx.actions.run(
        executable = PREFIX + "/bin/clang-22",
        arguments = [flags],
        inputs = depset([source, ctx.file._libraries, ctx.file._versions], transitive = [context.headers]),
        outputs = [output],
        mnemonic = "TidyHeader",
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset([output]))

tidy_header = rule(
    doc = "Precompiles precompiled.h and the generated headers of `deps` for clang-tidy.",
    implementation = _tidy_header,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "for_tests": attr.bool(),
        "_libraries": attr.label(default = "//tools:precompiled.h", allow_single_file = True),
        "_versions": attr.label(default = "//:environment.yml", allow_single_file = True),
    },
)

def _header_for(ctx, context):
    if ctx.rule.attr.testonly:
        return ctx.file._for_tests
    names = [header.basename for header in context.headers.to_list()]
    if "link.pb.h" in names:
        return ctx.file._with_link
    return ctx.file._with_v1 if "job.pb.h" in names else ctx.file._plain

def _clang_tidy(target, ctx):
    if CcInfo not in target or target.label.workspace_name or "generated" in ctx.rule.attr.tags:
        return []
    context = _merged_context([target] + getattr(ctx.rule.attr, "implementation_deps", []))
    header = _header_for(ctx, context)
    flags = _flags(ctx, context, ctx.rule.attr.testonly)

    # The compiler's warning finds what bugprone-reserved-identifier does, in a fraction of the time.
    flags.add("-Wreserved-identifier")

    # Bazel keeps the header up to date.
    flags.add_all(["-include-pch", header, "-Xclang", "-fno-validate-pch"])
    flags.add_all(context.defines, format_each = "-D%s")
    flags.add_all(context.local_defines, format_each = "-D%s")
    stamps = []
    for source in getattr(ctx.rule.files, "srcs", []):
        if source.extension != "cc" or not source.is_source:
            continue
        stamp = ctx.actions.declare_file("%s.tidy/%s" % (target.label.name, source.short_path))
        ctx.actions.run_shell(
            command = 'source=$1 stamp=$2; shift 2; clang-tidy --quiet "$source" -- "$@" && touch "$stamp"',
            arguments = [source.path, stamp.path, flags],
            inputs = depset([source, header, ctx.file._config], transitive = [context.headers]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_for_tests": attr.label(default = "//tools:tidy_for_tests", allow_single_file = True),
        "_plain": attr.label(default = "//tools:tidy_plain", allow_single_file = True),
        "_with_link": attr.label(default = "//tools:tidy_with_link", allow_single_file = True),
        "_with_v1": attr.label(default = "//tools:tidy_with_v1", allow_single_file = True),
    },
)
