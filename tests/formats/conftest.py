"""The Python SDK and the CLI behind one face, so that every case runs through both."""

import re
import subprocess
import warnings

import numpy as np
import pytest

import tilewise as tw
from tilewise.formats import create_matrix


class Python:
    def __init__(self, session):
        self._session = session

    @staticmethod
    def option(name, value=""):
        return f"{name}={value}"

    def read(self, pattern, **options):
        """The array and the notes."""
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", UserWarning)
            matrix = self._session.load(pattern, **options)
        return matrix.numpy(), [str(note.message) for note in notes if note.category is UserWarning]

    @staticmethod
    def write(array, path):
        matrix = array[:, None] if array.ndim == 1 else array
        with create_matrix(path, array.dtype, array.shape) as sink:
            for row, col, rows, cols in sink.bands():
                sink.write(matrix[row : row + rows, col : col + cols])


class Cpp:
    def __init__(self, folder):
        self._file = folder / "array.npy"

    @staticmethod
    def option(name, value=""):
        return f"--{name.replace('_', '-')} {value}".strip()

    def _flag(self, name, value):
        if isinstance(value, list):
            value = ",".join(f'"{item}"' if isinstance(item, str) else str(item) for item in value)
        return f"{self.option('type' if name == 'dtype' else name)}={value}"

    def convert(self, source, target, **options):
        flags = [self._flag(name, value) for name, value in options.items()]
        command = ["tilewise", "convert", source, "-o", target, *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
        assert done.returncode >= 0, f"ended by signal {-done.returncode}: {done.stderr}"
        if done.returncode:
            raise tw.Error(done.stderr)
        return re.findall(r"note: (.*)", done.stderr)

    def read(self, pattern, **options):
        notes = self.convert(pattern, self._file, **options)
        return np.load(self._file), notes

    def write(self, array, path):
        np.save(self._file, array)
        self.convert(self._file, path)


@pytest.fixture(scope="session")
def one_rank():
    with tw.local(ranks=1, threads=1, device="cpu", memory_limit=1 << 30) as session:
        yield session


@pytest.fixture(params=["python", "cpp"])
def formats(request, tmp_path_factory):
    if request.param == "python":
        return Python(request.getfixturevalue("one_rank"))
    return Cpp(tmp_path_factory.mktemp("cpp"))


@pytest.fixture
def refusal(formats):
    """Reads a file that must be refused, and returns the message."""

    def read(pattern, **options):
        with pytest.raises(tw.Error) as caught:
            formats.read(pattern, **options)
        return str(caught.value)

    return read


@pytest.fixture(scope="session")
def assert_same_bits():
    def check(actual, expected):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(actual, expected)
        assert actual.tobytes() == expected.tobytes()

    return check
