import io
import os

import numpy as np
import pytest

NATIVE = ["f4", "f8", "c8", "c16"]


def npy(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asarray(array), **options)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


def with_shape(shape, data=b""):
    return with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}", data)


REFUSALS = {
    "truncated": (npy(np.ones((3, 4)))[:-1], "elements take 96 bytes, but the file holds 95"),
    "two arrays": (npy([1.0]) * 2, "goes on after its array"),
    "truncated header": (npy([1.0])[:40], "truncated inside its header"),
    "magic alone": (b"\x93NUMPY", "truncated inside its header"),
    "3-D": (npy(np.ones((2, 2, 2))), "holds a 3-D array"),
    "objects": (npy(np.array([None])), "holds an object array"),
    "structured": (npy(np.zeros(2, "f8,f8")), "holds a structured array"),
    "strings": (npy(["a"]), "holds elements of type '<U1'"),
    "dates": (npy(np.zeros(1, "M8[s]")), "holds elements of type '<M8[s]'"),
    "claims more": (with_shape((10**6, 10**6)), "take 8000000000000 bytes, but the file holds 0"),
    "overflow": (with_shape((2**62, 4)), "too large"),
    "huge and empty": (with_shape((2**62, 0)), "too large"),
    "negative": (with_shape((-1, 4)), "header is malformed"),
    "no shape": (with_header("{'descr': '<f8', 'fortran_order': False}"), "header is malformed"),
    "version 4": (npy([1.0]).replace(b"Y\x01", b"Y\x04"), "version 4"),
    "text": (b"1,2\n3,4\n", "is not a .npy file"),
}


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    "code", [*NATIVE, "f2", "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
)
def test_element_types(formats, tmp_path, assert_same_bits, code, byte_order):
    generator = np.random.default_rng(3)
    array = np.frombuffer(generator.bytes(400 * int(code[1:])), byte_order + code).reshape(20, 20)
    array = np.where(np.isnan(array), np.zeros_like(array), array).astype(array.dtype)
    np.save(tmp_path / "a.npy", array)
    expected = array.astype(code if code in NATIVE else "f8")
    assert_same_bits(formats.read(tmp_path / "a.npy")[0], expected)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "shape", [(0,), (5,), (0, 4), (3, 0), (700, 801), (2, 300_000), (300_000, 2)]
)
def test_shapes(formats, tmp_path, assert_same_bits, shape, order):
    array = np.asarray(np.random.default_rng(4).standard_normal(shape), order=order)
    np.save(tmp_path / "a.npy", array)
    assert_same_bits(formats.read(tmp_path / "a.npy")[0], array)


@pytest.mark.parametrize(
    "data",
    [
        npy([[7.0]], version=(2, 0)),
        npy([[7.0]], version=(3, 0)),
        npy(7.0),
        with_shape("(1L, 1L)", np.float64(7).tobytes()),
    ],
    ids=["version 2", "version 3", "0-D", "python 2"],
)
def test_headers(formats, tmp_path, data):
    (tmp_path / "a.npy").write_bytes(data)
    assert formats.read(tmp_path / "a.npy")[0].tolist() == [[7]]


@pytest.mark.parametrize("case", REFUSALS)
def test_refuses(refusal, tmp_path, case):
    data, cause = REFUSALS[case]
    (tmp_path / "a.npy").write_bytes(data)
    message = refusal(tmp_path / "a.npy")
    assert f"{tmp_path}/a.npy: " in message
    assert cause in message


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_the_shards_of_a_glob_are_regular_files(refusal, tmp_path, make):
    make(tmp_path / "a.npy")
    assert "not a regular file" in refusal(tmp_path / "*.npy")
