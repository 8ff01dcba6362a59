import gzip

import numpy as np
import pytest

A = [[1.5, -2], [3, 4000]]
ABOVE = "skipped {} above the numbers"
INF, NAN = np.inf, np.nan

# The text, the matrix, the start of each note, and any options.
READINGS = {
    "plain": ("1.5,-2\n3,4e3\n", A, []),
    "no final newline": ("1.5,-2\n3,4e3", A, []),
    "windows": ("1.5,-2\r\n3,4e3\r\n", A, []),
    "old mac": ("1.5,-2\r3,4e3\r", A, []),
    "byte order mark": ("\ufeff1.5,-2\n3,4e3\n", A, []),
    "header": ("x,y\n1.5,-2\n3,4e3\n", A, [ABOVE.format("1 row")]),
    "title": ("Run 7, final\n\nx1,x2,\n1.5,-2\n3,4e3\n", A, [ABOVE.format("3 rows")]),
    "padded title": ("Results;;\nx;y\n1.5;-2\n3;4e3\n", A, [ABOVE.format("2 rows")]),
    "comments": ("# 2 rows, 2\n1.5,-2\n3,4e3\n", A, [ABOVE.format("1 row")]),
    "header of two lines": ('"x\n(m)",y\n1.5,-2\n3,4e3\n', A, [ABOVE.format("2 rows")]),
    "excel's separator line": ("sep=;\n1.5;-2\n3;4e3\n", A, [ABOVE.format("1 row")]),
    "true minus sign": ("1.5,−2\n3,4e3\n", A, []),
    "quotes": ('"1.5","-2"\n"3", " 4e3"\n', A, []),
    "blank rows": ("1.5,-2\n\n  \n3,4e3\n\n,\n", A, ["skipped 2 blank rows"]),
    "spaces after commas": ("1.5, -2\n3,\t4e3 \n", A, []),
    "trailing separators": ("1.5,-2,\n3,4e3,,\n", A, []),
    "tabs": ("1.5\t-2\n3\t4e3\n", A, []),
    "bars": ("1.5|-2\n3|4e3\n", A, []),
    "aligned under a title": ("The table\n  1.5  -2\n  3 \t 4e3\n", A, [ABOVE.format("1 row")]),
    "decimal commas": ("1,5;2,5", [[1.5, 2.5]], []),
    "decimal commas and tabs": ("1,500\t-2\n3\t4000,0\n", A, []),
    "quoted decimal commas": ('"1,5",-2\n3,4000\n', A, []),
    "named decimal comma": ("1,500\t-2\n3\t4.000\n", A, [], {"decimal": ","}),
    "thousands": ('1.5,-2\n3,"4,000.0"\n', A, [], {"decimal": "."}),
    "one column": ("x\n1.5\n 2\n", [[1.5], [2]], [ABOVE.format("1 row")]),
    "one column, named": ("1,5\n2,25\n", [[1.5], [2.25]], [], {"separator": ";"}),
    "numeric header, named": ("0,1\n1.5,-2\n3,4e3\n", A, ["skipped 1 row"], {"skip_rows": 1}),
    "spellings": (".45,12.,+3,-2.8E2,1.5D+02,-0\n", [[0.45, 12, 3, -280, 150, -0.0]], []),
    "fortran": (" 2.5000000-120 -0.125+101\n", [[2.5e-120, -0.125e101]], []),
    "booleans": ("True,FALSE\nfalse,TRUE\n", [[1, 0], [0, 1]], []),
    "last comment": ("1.5,-2\n3,4e3\n# done, 2 rows\n", A, ["skipped 1 comment"]),
    "inner comments": ('1.5 -2\n#1 2\n# the "rest\n3 4e3\n', A, ["skipped 2 comments"]),
    "utf-16": ("é𝑥\ty\r\n1.5\t-2\r\n3\t4e3\r\n".encode("utf-16"), A, [ABOVE.format("1 row")]),
    "utf-16, big-endian": ("\ufeff1.5,-2\n3,4e3\n".encode("utf-16-be"), A, []),
    "spaces in numbers": ("1,5;-2\n3;4 000\n", A, [], {"decimal": ","}),
    "spaces in one column": ("1 234,5\n2,5\n", [[1234.5], [2.5]], [], {"decimal": ","}),
    "no-break spaces": ("1\xa0234,5\n2\u202f000\n", [[1234.5], [2000]], [], {"decimal": ","}),
    "spaces between numbers": ("1,5 200,5\n", [[1.5, 200.5]], [], {"decimal": ","}),
    "fortran pair": ("(1.0,2.0)\n", [[1 + 2j]], []),
    "fortran pairs": (" (1.0,2.0)  ( 3.0,-4.0E-1)\n", [[1 + 2j, 3 - 0.4j]], []),
    "specials": ("inf,-Infinity,NaN,1e999,1e-999\n", [[INF, -INF, NAN, INF, 0]], []),
    "complex": ("1,2j\n(1-2e-1j),inf+3i\n", [[1, 2j], [1 - 0.2j, complex(INF, 3)]], []),
}

# The text, and parts of the message.
REFUSALS = {
    "empty cell": ("1,2,3\n4,,6\n", "line 2, column 2: the cell is empty"),
    "empty cell in the first row": ("x,y,z\n1,,3\n4,5,6\n", "line 2, column 2: the cell is empty"),
    "empty last cell in the first row": ("1,2,\n4,5,6\n", "line 1, column 3: the cell is empty"),
    "empty last column": ("x,y\n1,\n2,\n", "line 2, column 2: the cell is empty"),
    "short row": ("1,2,3\n\n4,5\n", "line 3, column 3: the row has 2 cells, but line 1 has 3"),
    "long row": ("1,2\r\n4,5,6\r\n", "line 2, column 3: the row has 3 cells, but line 1 has 2"),
    "word": ("1,2\n3,four\n", "line 2, column 2: 'four' is not a number"),
    "word in the first row": ("1,two\n3,4\n", "line 1, column 2: 'two' is not a number"),
    "missing first row": ("x,y\nNA,NA\n3,4\n", "line 2, column 1: 'NA' is not a number"),
    "damaged first number": ("1.5.2\n3\n", "line 1, column 1: '1.5.2' is not a number"),
    "damaged short first row": ("1.5.2,7\n3,4,5\n", "line 1, column 1: '1.5.2' is not a number"),
    "missing first cell": (",2,3\n4,5,6\n", "line 1, column 1: the cell is empty"),
    "missing cell in the first row": ("1,NA\n3,4\n", "line 1, column 2: 'NA' is not a number"),
    "word that starts the first row": ("one,2\n3,4\n", "line 1, column 1: 'one' is not a number"),
    "labels without a header": ("ann,1,2\nbob,3,4\n", "line 1, column 1: 'ann' is not a number"),
    "units": ("5kg,6kg\n7,8\n", "line 1, column 1: '5kg' is not a number"),
    "labels": ("name,x\nann,1\nbob,2\n", "line 2, column 1: 'ann' is not a number"),
    "accountant's minus": ("1,2\n(3),4\n", "line 2, column 1: '(3)' is not a number"),
    "date": ("1,2\n2024-01,4\n", "'2024-01' is not a number"),
    "hexadecimal": ("1,2\n0x10,4\n", "'0x10' is not a number"),
    "underscore": ("1,2\n1_0,4\n", "'1_0' is not a number"),
    "nan with a payload": ("1,2\nnan(1),4\n", "'nan(1)' is not a number"),
    "escape sequence": ("1,2\n3,\x1b[2J\n", r"'\x1b[2J' is not a number"),
    "thousands or decimals": ("1,234\t5\n", "line 1, column 1", "or thousands", "{decimal}"),
    "both marks": ("1,5;2.500\n", "line 1, column 2: '2.500'", "{decimal}"),
    "header only": ("x,y\n", "holds no numbers"),
    "blank": ("\n \n", "holds no numbers"),
    "vertical tab": ("\v\n", "holds no numbers"),
    "nothing": ("", "is empty"),
    "utf-16 without a mark": ("1,2\n".encode("utf-16-le"), "byte order mark"),
    "truncated utf-16": ("1,2\n".encode("utf-16")[:-1], "UTF-16 text is truncated"),
    "half a utf-16 pair": ("1,2\n".encode("utf-16") + b"\x00\xdc1\x00", "UTF-16 text is truncated"),
    "zeros after a crash": (b"1,2\n" * 300_000 + bytes(9), "zero byte"),
    "range": ("1,2\n1.5-100,4\n", "'1.5-100' is not a number"),
    "accountant's thousands": ('1,2\n"(1,234.50)",4\n', "'(1,234.50)' is not a number"),
    "spaces, and no decimal mark named": ("1 234,5;2\n", "'1 234,5'", "{decimal}"),
    "quote that is never closed": ('1,2\n3,"4\n5,6\n', "line 2, column 2: a quote opens"),
    "truncated gzip": (gzip.compress(b"1,2\n" * 99)[:-9], "gzip data is truncated or damaged"),
}


def save(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize("case", READINGS)
def test_reads(formats, tmp_path, assert_same_bits, case):
    text, expected, note_starts, *options = READINGS[case]
    path = save(tmp_path / "a.csv", text)
    array, notes = formats.read(path, **dict(*options))
    assert_same_bits(array, np.array(expected, np.result_type(np.array(expected), float)))
    assert len(notes) == len(note_starts), notes
    for note, start in zip(notes, note_starts, strict=True):
        assert note.startswith(f"{path}: {start}")


@pytest.mark.parametrize("case", REFUSALS)
def test_refuses(formats, refusal, tmp_path, case):
    text, *parts = REFUSALS[case]
    message = refusal(save(tmp_path / "a.csv", text))
    assert formats.option("skip_rows") not in message, "that would lose a row"
    for part in [f"{tmp_path}/a.csv: ", *parts]:
        assert part.format(decimal=formats.option("decimal")) in message


def test_a_comma_in_a_tsv_file_is_a_decimal_mark(formats, tmp_path):
    assert formats.read(save(tmp_path / "a.TSV", "1,5\n2,5\n"))[0].tolist() == [[1.5], [2.5]]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("row", ["{},{}.5", "{};{},5"])
def test_lines_are_counted_across_chunks(formats, refusal, tmp_path, row, end):
    rows = 200_000
    text = "".join(row.format(i, i) + end for i in range(rows))
    array, _ = formats.read(save(tmp_path / "a.csv", "title" + end + text))
    np.testing.assert_array_equal(array, np.arange(rows)[:, None] + [0, 0.5])
    message = refusal(save(tmp_path / "a.csv", text + row.format("x", 1)))
    assert f"line {rows + 1}, column 1: 'x' is not a number" in message


def test_a_line_end_that_straddles_two_chunks_is_one(refusal, tmp_path):
    text = "1".ljust((2 << 20) - 1) + "\r\n2\r\nx\r\n"
    assert "line 3, column 1" in refusal(save(tmp_path / "a.csv", text))


def test_a_gzip_file_that_is_cut_or_damaged_anywhere_is_refused(refusal, tmp_path):
    data = gzip.compress(b"".join(b"%d\n" % i for i in range(30_000)))
    for end in [3, 11, 12, 40, len(data) // 2, len(data) - 8, len(data) - 1]:
        assert "truncated or damaged" in refusal(save(tmp_path / "a.csv.gz", data[:end]))
    wrong_checksum = data[:-8] + bytes(4) + data[-4:]
    assert "truncated or damaged" in refusal(save(tmp_path / "a.csv.gz", wrong_checksum))
