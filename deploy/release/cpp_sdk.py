"""The C++ SDK: headers, the library, and the files by which CMake and pkg-config find them."""

import re
import shutil
from pathlib import Path

from release import ROOT, service
from release.toolchain import PREFIX

SONAME = "libtilewise.so.0"
ENTRY_HEADERS = ("client/cpp/tilewise.h", "core/status_macros.h")
PROJECT_INCLUDE = re.compile(r'#include "((?:client|core)/(?:\w+/)*(\w+\.h))"')
TEMPLATES = {
    "tilewise-config.cmake": "lib/cmake/tilewise",
    "tilewise-config-version.cmake": "lib/cmake/tilewise",
    "tilewise.pc": "lib/pkgconfig",
}


def _copy_headers(folder: Path) -> None:
    """Puts all that the entry headers reach in one folder, so that users gain no `core/`."""
    folder.mkdir(parents=True)
    headers = list(ENTRY_HEADERS)
    for header in headers:
        text = (ROOT / header).read_text()
        headers += [path for path, _ in PROJECT_INCLUDE.findall(text) if path not in headers]
        with (folder / Path(header).name).open("x") as copy:  # two of one name are an error
            copy.write(PROJECT_INCLUDE.sub(r'#include "tilewise/\2"', text))


def assemble(tree: Path, library: Path, version: str) -> None:
    """Adds to a tree that has the service, whose command line needs all that the library does."""
    _copy_headers(tree / "include/tilewise")
    shutil.copytree(PREFIX / "include/absl", tree / "include/absl")
    service.place(library, tree / "lib" / SONAME)
    # A linker script, so that -ltilewise also brings what the inline code of the headers calls,
    # and a C++ runtime as new as the library needs.
    abseil = sorted(path.name for path in tree.glob("lib/libabsl_*"))
    script = f"INPUT({SONAME} AS_NEEDED({' '.join(abseil)} libstdc++.so.6 libgcc_s.so.1))\n"
    (tree / "lib/libtilewise.so").write_text(script)
    for name, folder in TEMPLATES.items():
        (tree / folder).mkdir(parents=True, exist_ok=True)
        text = Path(__file__).with_name(name).read_text()
        (tree / folder / name).write_text(text.replace("@VERSION@", version))
