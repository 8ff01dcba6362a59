"""Makes the release: a relocatable archive with the service and the C++ SDK, and two wheels.

CUDA's libraries and the C library come from the host that runs it.
"""

import argparse
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from release import CLIENT, ROOT, cpp_sdk, licenses, service, wheels
from release.toolchain import PREFIX

SDK_LIBRARY = "libtilewise.so"
NO_LICENCE = (
    "There is no licence text for {parts}. If conda's package cache was cleaned, delete {prefix}, "
    "which is then installed again. CUDA's text is EULA.txt in CUDA_HOME."
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev dist", description=__doc__)
    parser.add_argument("--programs", nargs="+", type=Path, help="in place of //:programs")
    parser.add_argument("--also", nargs="+", type=Path, default=[], help="more programs for bin/")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="the folder to fill")
    parser.add_argument("--level", type=int, choices=range(10), default=6, help="of compression")
    parser.add_argument("--no-archive", action="store_true", help="stop at the unpacked folder")
    parser.add_argument("--local", action="store_true", help="only the service, for this machine")
    args = parser.parse_args()
    built = args.programs or (ROOT / "bazel-bin/programs.staged").iterdir()
    programs = {path.name: path for path in (*built, *args.also)}
    library = programs.pop(SDK_LIBRARY, None)
    version = tomllib.loads((ROOT / CLIENT / "pyproject.toml").read_text())["project"]["version"]

    tree = args.output / f"tilewise-{version}-linux-x86_64"
    shutil.rmtree(tree, ignore_errors=True)
    borrowed = service.assemble(tree, list(programs.values()))
    if missing := licenses.collect(tree / "share/licenses", borrowed, programs):
        print(NO_LICENCE.format(parts=", ".join(missing), prefix=PREFIX), file=sys.stderr)
    if args.local:
        return
    if missing:
        sys.exit("A release must carry every licence.")
    service_files = sorted(path for path in tree.rglob("*") if path.is_file())
    cpp_sdk.assemble(tree, library, version)
    print(tree, flush=True)
    if args.no_archive:
        return

    archive = f"{tree}.tar.xz"
    tar = ["tar", "--owner=0", "--group=0", "--numeric-owner", "-I", f"xz -T0 -{args.level}"]
    subprocess.run([*tar, "-cf", archive, "-C", tree.parent, tree.name], check=True)
    client = wheels.build_client(args.output)
    print(archive, client, wheels.add_service(client, tree, service_files, args.level), sep="\n")


if __name__ == "__main__":
    main()
