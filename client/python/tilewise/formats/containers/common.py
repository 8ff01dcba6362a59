"""What the formats with named arrays share: libraries, errors and the choice of a key."""

import importlib
import math
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.errors import Error, FileFormatError, InvalidArgumentError, PreconditionError
from tilewise.formats.base import Array, Shape, changed, file_errors, version_of

#: The name of an array that is saved without a key.
DEFAULT_KEY = "matrix"
_MAX_LISTED = 50


@dataclass(frozen=True)
class Output:
    """An array that is to be saved."""

    path: str
    key: str | None
    dtype: np.dtype[Any]
    #: Of a matrix or a vector.
    shape: tuple[int, ...]
    #: Yields the `(row, col, rows, cols)` of the bands in which it will come, row after row.
    bands: Callable[[], Iterator[tuple[int, int, int, int]]]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def band_shape(self) -> Shape:
        return next(self.bands(), (0, 0, 1, 1))[2:]

    def assigner(self, array: Any) -> Callable[[Array], None]:
        """A function that puts each band in its place in a library's array."""
        places = self.bands()

        def put(band: Array) -> None:
            row, col, rows, cols = next(places)
            if len(self.shape) == 1:
                array[row : row + rows] = band[:, 0]
            else:
                array[row : row + rows, col : col + cols] = band

        return put

    def check_key_beside(self, existing: Collection[str]) -> None:
        """Without a key, it is unclear whether a file with these arrays is to keep them."""
        if self.key is None and set(existing) - {DEFAULT_KEY}:
            raise InvalidArgumentError(
                f"{self.path}: already holds {listed(existing)}; give key= to add an array or to "
                "replace one, or remove the file first"
            )

    def key_parts(self) -> list[str]:
        """The groups that lead to its key, and then its own name."""
        parts = [] if self.key is None else self.key.strip("/").split("/")
        if any(part in ("", ".", "..") or "\0" in part or "\\" in part for part in parts):
            raise InvalidArgumentError(
                f"{self.path}: the key {self.key!r} is not a name such as 'x' or 'group/x'"
            )
        return parts


#: Gives a function that takes the bands. The array appears if the block ends without an exception.
type Writer = Callable[[Output], AbstractContextManager[Callable[[Array], Any]]]


@dataclass(frozen=True)
class Format:
    name: str
    #: The extra of the package that installs its libraries.
    extra: str = ""

    def library(self, path: str, module: str) -> Any:
        try:
            return importlib.import_module(module)
        except ImportError as error:
            raise PreconditionError(
                f"{path}: {self.name} needs {module.partition('.')[0]}; "
                f"pip install 'tilewise[{self.extra}]'"
            ) from error

    @contextmanager
    def errors(self, path: str) -> Iterator[None]:
        """Names the file in its library's errors, which for a damaged file can be of any type."""
        with file_errors(path):
            try:
                yield
            except Exception as error:
                if isinstance(error, Error) or (isinstance(error, OSError) and error.errno):
                    raise
                cause = str(error) or type(error).__name__
                raise FileFormatError(f"{path}: cannot be read as {self.name}: {cause}") from error


@contextmanager
def unchanged(path: str, version: object) -> Iterator[None]:
    """Checks before and after the block that the file still has this `version_of`."""
    if version_of(path) != version:
        raise changed(path)
    yield
    if version_of(path) != version:
        raise changed(path)


def has_contents(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def checked_key(key: object) -> str | None:
    if key is not None and not isinstance(key, str):
        raise InvalidArgumentError(f"key is {key!r}; it must be the name of an array")
    return key


def choose_key(path: str, key: str | None, names: Collection[str]) -> str:
    """The key that was given, or else that of the only array."""
    if key is None and len(names) == 1:
        return next(iter(names))
    if key is None or key not in names:
        raise no_such_array(path, key, names)
    return key


def no_such_array(path: str, key: str | None, names: Collection[str]) -> FileFormatError:
    if not names:
        return FileFormatError(f"{path}: holds no array")
    if key is None:
        return FileFormatError(
            f"{path}: holds {len(names)} arrays; choose one with key=: {listed(names)}"
        )
    return FileFormatError(f"{path}: has no array named {key!r}; it holds {listed(names)}")


def listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(map(repr, sorted(names)[:_MAX_LISTED])) + more


def label_of(path: str, key: str) -> str:
    """What errors call one array of a file."""
    return f"{path}, array {key!r}" if key else path
