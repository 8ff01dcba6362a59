"""Finds the files that a glob or a folder of parts stands for."""

import glob
import os
import re

from tilewise.errors import FileFormatError, MissingFileError
from tilewise.formats import containers
from tilewise.formats.base import file_errors, plain_name

_PART_ENDINGS = (".csv", ".tsv", ".parquet", ".npy", ".mtx", ".part")


def find_files(pattern: str | os.PathLike[str]) -> list[str]:
    """A file, or the files of a glob or a folder in natural order (2 before 10)."""
    pattern = os.fspath(pattern)
    if os.path.isdir(pattern) and containers.opener_for(pattern) is None:
        with file_errors(pattern):
            paths = _parts_of(pattern)
    elif not re.search(r"[*?[]", pattern) or os.path.exists(pattern):
        return [pattern]
    elif not (paths := glob.glob(pattern)):
        raise MissingFileError(f"{pattern}: no file matches")
    return sorted(paths, key=lambda path: (re.sub("[0-9]+", lambda m: m[0].zfill(32), path), path))


def _parts_of(folder: str) -> list[str]:
    """Spark and its like keep their records beside the parts, in names that start with _ or ."""
    leaves = os.listdir(folder)
    finished = "_SUCCESS" in leaves
    if "_temporary" in leaves and not finished:
        raise FileFormatError(
            f"{folder}: has _temporary and no _SUCCESS, so the job that writes it has not finished"
        )
    parts = []
    for leaf in leaves:
        if leaf.startswith(("_", ".")):
            continue
        name, path = plain_name(leaf), os.path.join(folder, leaf)
        if not (name.startswith("part-") or name.endswith(_PART_ENDINGS)) or os.path.isdir(path):
            raise FileFormatError(
                f"{folder}: is a folder that holds {leaf!r}, which is no part of a table; "
                "name the files with a glob"
            )
        # A partition without rows leaves an empty file.
        if not finished or os.path.getsize(path):
            parts.append(path)
    if not parts:
        raise FileFormatError(f"{folder}: is a folder that holds no parts of a table")
    return parts
