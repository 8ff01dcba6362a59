"""Stands in for the Java rules, which Bazel's default workspace loads and this project never uses."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
