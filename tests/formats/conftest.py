"""The two implementations of the file formats behind one face, so that every case runs on both."""

import re
import subprocess

import numpy as np
import pytest

import tilewise as tw
from tilewise.formats import create_matrix, open_matrix


class Python:
    @staticmethod
    def option(name):
        return f"{name}="

    @staticmethod
    def read(pattern, **options):
        """The array and the notes. Checks that the blocks are small, disjoint and complete."""
        source = open_matrix(pattern, **options)
        blocks = list(source.blocks())
        array = np.empty(source.shape, source.dtype)
        written = np.zeros(source.shape, np.uint8)
        for row, col, block in blocks:
            assert block.dtype == source.dtype
            assert 0 < block.nbytes <= 2 << 20
            window = np.s_[row : row + block.shape[0], col : col + block.shape[1]]
            array[window] = block
            written[window] += 1
        assert (written == 1).all()
        return (array[:, 0] if source.vector else array), list(source.notes)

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
    def option(name):
        return "--" + name.replace("_", "-")

    def convert(self, source, target, **options):
        flags = [f"{self.option(name)}={value}" for name, value in options.items()]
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


@pytest.fixture(params=["python", "cpp"])
def formats(request, tmp_path_factory):
    return Python() if request.param == "python" else Cpp(tmp_path_factory.mktemp("cpp"))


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
