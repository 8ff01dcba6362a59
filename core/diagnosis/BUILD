load("//tools:family.bzl", "family")

family(name = "diagnosis")
