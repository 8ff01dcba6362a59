"""The licence texts of all that the release holds code from."""

import json
import re
from pathlib import Path
from typing import Any

from release import ROOT
from release.toolchain import PREFIX, vendor_folders

Package = dict[str, Any]
Texts = dict[str, bytes]

SOURCE_FOLDERS = ("client/cli", "client/cpp", "core", "server", "worker")
SOURCE_SUFFIXES = (".cc", ".h", ".cu", ".cuh")
INCLUDE = re.compile(r'^#include [<"](.+?)[>"]', re.MULTILINE)
CUDA_PLUGIN = "libtilewise_cuda.so"
# What the CUDA plug-in has compiled in, and where NVIDIA's installers, Debian packages and wheels
# put each one's terms, from the toolkit's folder.
CUDA_PARTS = {
    "cuda-runtime": ("EULA.txt", "../../share/doc/cuda-cudart-13*/*", "*/*cuda_runtime*/lic*/*"),
    "cuda-cccl": ("EULA.txt", "../../share/doc/cuda-cccl-13*/*", "*/*cuda_cccl*/lic*/*"),
    "cuda-nvtx": ("EULA.txt", "../../share/doc/cuda-nvtx-13*/*", "*/*nvtx*/lic*/*"),
}


def collect(folder: Path, borrowed: list[Path], programs: dict[str, Path]) -> list[str]:
    """Writes each part's texts and a list of the parts. Returns those that have no text here."""
    records = (json.loads(path.read_text()) for path in sorted(PREFIX.glob("conda-meta/*.json")))
    packages = {package["name"]: package for package in records}
    used = {str(path.relative_to(PREFIX)) for path in borrowed} | _included_headers()
    lines = ["Packages from conda-forge, whose recipes name their sources:\n"]
    parts: dict[str, Texts] = {}
    for name, package in packages.items():
        if not used.isdisjoint(package["files"]):
            lines.append(f"{name} {package['version']}: {package['license']}")
            parts[name] = _complete_texts(package, packages)
    if CUDA_PLUGIN in programs:
        lines += [f"\nFrom NVIDIA's CUDA toolkit, in {CUDA_PLUGIN}:\n", *CUDA_PARTS]
        toolkit = Path(vendor_folders(programs[CUDA_PLUGIN])[0]).parent.resolve()
        for name, patterns in CUDA_PARTS.items():
            found = [path for pattern in patterns for path in toolkit.glob(pattern)]
            parts[name] = {path.name: path.read_bytes() for path in found if path.is_file()}
    folder.mkdir(parents=True)
    for name, texts in parts.items():
        for file, text in texts.items():
            (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / file).write_bytes(text)
    (folder / "README").write_text("\n".join(lines) + "\n")
    return [name for name, texts in parts.items() if not texts]


def _included_headers() -> set[str]:
    """They lead to the header-only and static libraries, which no binary names."""
    files = (path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*"))
    sources = (path.read_text() for path in files if path.suffix in SOURCE_SUFFIXES)
    return {f"include/{header}" for source in sources for header in INCLUDE.findall(source)}


def _complete_texts(package: Package, packages: dict[str, Package]) -> Texts:
    """A package's own texts, and those that it leaves out. None if one of them is missing."""
    if package["name"] == "libsqlite":
        # Its dedication is the start of its header.
        return {"BLESSING": (PREFIX / "include/sqlite3.h").read_bytes().partition(b"\n****")[0]}
    texts = _own_texts(package)
    # GCC's libraries have only their exception to the GPL, and libgcc holds the LGPL's libquadmath.
    lenders = {}
    if "GCC-exception" in package["license"]:
        lenders["COPYING3"] = "binutils_impl_linux-64"
    if package["name"] == "libgcc":
        lenders["COPYING.LIB"] = "libiconv"
    for file, lender in lenders.items():
        texts[file] = _own_texts(packages[lender]).get(file, b"")
    return texts if all(texts.values()) else {}


def _own_texts(package: Package) -> Texts:
    """Some packages keep their texts in the installer's cache, and others install them."""
    cache = Path(package["extracted_package_dir"], "info/licenses")
    cached = {str(path.relative_to(cache)): path for path in cache.rglob("*") if path.is_file()}
    installed = [PREFIX / file for file in package["files"] if file.startswith("share/licenses/")]
    files = cached | {path.name: path for path in installed}
    return {name: path.read_bytes() for name, path in files.items()}
