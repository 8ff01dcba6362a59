"""Generates C++ and Python code from .proto files with the environment's protoc."""

def _outputs(srcs, suffixes):
    return [src.removesuffix(".proto") + suffix for src in srcs for suffix in suffixes]

def _protoc(name, srcs, suffixes, imports, flags):
    native.genrule(
        name = name,
        srcs = srcs + imports,
        outs = _outputs(srcs, suffixes),
        cmd = "protoc -Iproto %s %s" % (flags, " ".join(["$(location %s)" % src for src in srcs])),
    )

def _cc_library(name, srcs, stem, deps, **kwargs):
    native.cc_library(
        name = name,
        srcs = _outputs(srcs, [stem + ".cc"]),
        hdrs = _outputs(srcs, [stem + ".h"]),
        includes = ["."],
        tags = ["generated"],
        deps = deps,
        **kwargs
    )

def cc_messages(name, srcs, imports = [], deps = [], **kwargs):
    """The message classes alone, with no gRPC header."""
    _protoc(name + "_source", srcs, [".pb.cc", ".pb.h"], imports, "--cpp_out=$(RULEDIR)")
    _cc_library(name, srcs, ".pb", deps + ["@conda//:protobuf"], **kwargs)

def cc_services(name, srcs, imports = [], deps = [], **kwargs):
    """The gRPC stubs and service bases."""
    flags = "--plugin=protoc-gen-grpc=$$(command -v grpc_cpp_plugin) --grpc_out=$(RULEDIR)"
    _protoc(name + "_source", srcs, [".grpc.pb.cc", ".grpc.pb.h"], imports, flags)
    _cc_library(name, srcs, ".grpc.pb", deps + ["@conda//:grpc"], **kwargs)

def python_messages(name, srcs):
    """Python message classes and their type stubs."""
    _protoc(name, srcs, ["_pb2.py", "_pb2.pyi"], [], "--python_out=$(RULEDIR) --pyi_out=$(RULEDIR)")
