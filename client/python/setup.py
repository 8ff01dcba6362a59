"""Adds the message classes, which are generated from proto/, to the Python package's build."""

from importlib.resources import files
from pathlib import Path

from grpc_tools import protoc
from setuptools import setup
from setuptools.command.build_py import build_py

PROTOS = Path("../../proto")


class BuildWithMessages(build_py):
    def run(self) -> None:
        super().run()
        output = "." if self.editable_mode else self.build_lib
        sources = sorted(map(str, PROTOS.glob("tilewise/v1/*.proto")))
        includes = [f"-I{PROTOS}", f"-I{files('grpc_tools') / '_proto'}"]
        outputs = [f"--python_out={output}", f"--pyi_out={output}"]
        if protoc.main(["protoc", *includes, *outputs, *sources]) != 0:
            raise SystemExit(f"protoc could not compile the files in {PROTOS.resolve()}")


setup(cmdclass={"build_py": BuildWithMessages})
