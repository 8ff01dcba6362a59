"""Gathers files into one folder, so that programs find one another as they do when installed."""

def _stage(ctx):
    staged = []
    for source in ctx.files.srcs:
        copy = ctx.actions.declare_file("%s.staged/%s" % (ctx.label.name, source.basename))
        ctx.actions.run(
            executable = "cp",
            arguments = ["-L", source.path, copy.path],
            inputs = [source],
            outputs = [copy],
            use_default_shell_env = True,
            execution_requirements = {"no-cache": ""},
        )
        staged.append(copy)
    return DefaultInfo(files = depset(staged), runfiles = ctx.runfiles(staged))

stage = rule(implementation = _stage, attrs = {"srcs": attr.label_list(allow_files = True)})
