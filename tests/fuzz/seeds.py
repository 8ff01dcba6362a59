"""Writes one small, sound file of each kind into FOLDER/npy, FOLDER/mtx and FOLDER/csv."""

import gzip
import io
import itertools
import sys
from pathlib import Path

import numpy as np


def npy_seeds():
    for code, shape in itertools.product(["<f8", ">c8", "<f2", ">i4", "b1"], [(), (3,), (2, 3)]):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones(shape, code, "F"), (len(shape) + 1, 0))
        yield file.getvalue()


def mtx_seeds():
    values = {"real": "1.5D+02", "integer": "-3", "complex": ".5 -inf", "pattern": ""}
    symmetries = {"general": 4, "symmetric": 3, "skew-symmetric": 1, "hermitian": 3}
    for (field, value), (symmetry, count) in itertools.product(values.items(), symmetries.items()):
        banner = f"%%MatrixMarket matrix {{}} {field} {symmetry}\n% a comment\n"
        yield (banner.format("array") + "2 2\n" + f"{value}\n" * count).encode()
        yield (banner.format("coordinate") + f"3 3 2\n2 1 {value}\r\n\n3 1 {value}").encode()


def csv_seeds():
    yield '\ufeffTitle\n\nx,y,\n"1.5",-2e3,\r\n,\nnan,inf,\r'.encode()
    yield b"1,5;2,500\n1.000,5;,5\n"
    yield b"0\t1\t2\n(1+2j)\t3i\t1,234\n"
    yield b"# a comment\n  1  2\n  3  4\n"
    yield b",0,1\n0,1.5,2.5\n1,3.5,4.5\n"
    yield b',A,A\n,"x\ny",z\nid,,\nk,1,2\n'
    yield b'"a" "b"\n"1" 7 8\n"2" 9 6\n'
    yield b"x\n1,5\n2,25\n"
    yield b"# name: A\n# type: matrix\n# rows: 1\n# columns: 2\n 0 1\n"
    yield b"a,b\nm,s\n1,2\n\fb,a\ns,m\n4,3j\n"
    yield b"# empty matrix: 0 x 4\n"
    yield gzip.compress(b"1|2\n3|4\n", mtime=0)


for name, seeds in {"npy": npy_seeds, "mtx": mtx_seeds, "csv": csv_seeds}.items():
    folder = Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds()):
        (folder / f"seed-{index}").write_bytes(seed)
