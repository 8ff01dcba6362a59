"""The licences of the conda packages that the release holds code from."""

import json
import shutil
import sys
from pathlib import Path

from release import PREFIX

HEADER_ONLY = ("cli11", "cpp-httplib", "fast_float", "nlohmann_json")


def collect(folder: Path, borrowed: list[Path]) -> None:
    """Writes a list of the packages that own the borrowed files, and each one's licence texts."""
    files = {str(path.relative_to(PREFIX)) for path in borrowed}
    folder.mkdir(parents=True)
    lines = ["Packages from conda-forge, whose recipes name their sources:\n"]
    for record in sorted(PREFIX.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        name = package["name"]
        if name not in HEADER_ONLY and files.isdisjoint(package["files"]):
            continue
        lines.append(f"{name} {package['version']}: {package['license']}")
        # Some packages keep their texts in the installer's cache, and others install them.
        cached = Path(package["extracted_package_dir"], "info/licenses")
        installed = [file for file in package["files"] if file.startswith("share/licenses/")]
        if cached.is_dir():
            shutil.copytree(cached, folder / name)
        for file in installed:
            (folder / name).mkdir(exist_ok=True)
            shutil.copy(PREFIX / file, folder / name)
        if not (folder / name).exists():
            print(f"note: {name} ({package['license']}) has no licence text here", file=sys.stderr)
    (folder / "README").write_text("\n".join(lines) + "\n")
