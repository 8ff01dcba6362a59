"""Adds the message classes, which are generated from proto/, to the Python package's build."""

from importlib.resources import files
from pathlib import Path

from grpc_tools import protoc
from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithMessages(build_py):
    def run(self) -> None:
        super().run()
        output = "client/python" if self.editable_mode else self.build_lib
        sources = sorted(map(str, Path("proto/tilewise/v1").glob("*.proto")))
        includes = ["-Iproto", f"-I{files('grpc_tools') / '_proto'}"]
        outputs = [f"--python_out={output}", f"--pyi_out={output}"]
        if protoc.main(["protoc", *includes, *outputs, *sources]) != 0:
            raise SystemExit("protoc could not compile proto/tilewise/v1/*.proto")


setup(cmdclass={"build_py": BuildWithMessages})
