"""Tables with text and missing cells, and the options that read them."""

import csv

import numpy as np
import pytest

NAN = np.nan
N = [[7, 8], [9, 6]]
ID, KEEP = {"exclude": ["id"]}, {"missing": "nan"}
FIRST = {"exclude": [0]}

# The text, the options and the matrix.
READINGS = {
    "by name, reordered": ("b,id,a\n8,x,7\n6,y,9\n", {"columns": ["a", "b"]}, N),
    "by position": ("7,8,x\n9,6,y\n", {"exclude": [-1]}, N),
    "both options": ("a,b,c\n7,8,1\n9,6,2\n", {"columns": [0, 1, 2], "exclude": ["c"]}, N),
    "no header": ("ann,7,8\nbob,9,6\n", FIRST, N),
    "dates": ("id,a,b\n2024-01-01 10:00,7,8\n2024-01-02 11:00,9,6\n", ID, N),
    "text with every separator": ('id,a,b\n"1;2\t3|4, 5",7,8\np;q r,9,6\n', ID, N),
    "text of several lines": ('a,id,b\r\n7,"x\r\n\r\n1;2\r\n# ""y""",8\r\n9,"\n",6\r\n', ID, N),
    "stray quotes": ('id\ta\tb\n5" disk\t7\t8\n"Big" 3" one\t9\t6\n', ID, N),
    "text like numbers": ("id;a;b\n2j;7;8\n1.500;9,0;6\n", ID, N),
    "labels like comments": ("id,a,b\n#1,7,8\n# of j,9,6\n# the end\n", ID, N),
    "years as names": ("id,2020,2021\nann,7,8\nbob,9,6\n", ID, N),
    "numbers as names": ("3,1,2\n0,7,8\n0,9,6\n", {"columns": ["1", "2"]}, N),
    "a name of two lines": ('"a\n""m""",b,id\n7,8,x\n9,6,y\n', ID, N),
    "title and units": ("Run 7, final\n\nid,a,b\n,m,kg\nx,7,8\ny,9,6\n", ID, N),
    "facts above the header": ("Place,Oslo\nid,a\nx,7\ny,9\n", ID, [[7], [9]]),
    "a rounded total of one column, set apart": (
        "id;a;b\nx;7;8\ny;9;6\n;;\nSUM;;14,01\n;;\n",
        ID,
        N,
    ),
    "a total below text of two lines": ('id,a,b\n"x\nz",7,8\ny,9,6\ntotal,16,7\n', ID, N),
    "a word that is no total": ("of 7 8\nsum 9 6\n", FIRST, N),
    "pandas' index": (",id,a,b\n0,x,7,8\n1,y,9,6\n", ID, N),
    "the index has a position": (",a,b\n7,8,1\n9,6,2\n", {"columns": [0, 1]}, N),
    "write.table": ('"a" "b" "id"\n"1" 7 8 "x y"\n"2" 9 6 "z"\n', ID, N),
    "write.table, no row names": (
        '"id" "a" "t"\n"x" 7 "u"\n"y" 9 "v"\n',
        {"columns": [1]},
        [[7], [9]],
    ),
    "write.csv2": (
        '"";"id";"a";"b"\n"1";"x";1,5;TRUE\n"2";"y";NA;FALSE\n',
        ID | KEEP,
        [[1.5, 1], [NAN, 0]],
    ),
    "marks": ("NA,#N/A,null,\\N,?,.,#DIV/0!,1\n", KEEP, [[NAN] * 7 + [1]]),
    "#N/A starts a row": ("a,b\n7,8\n#N/A,6\n", KEEP, [[7, 8], [NAN, 6]]),
    "empty rows": ("a,b\n,\n7,8\n\n,\n", KEEP, [[NAN, NAN], [7, 8], [NAN, NAN]]),
    "empty last column": ("a,b,c\n0,1,\n1.5,2.5,\n", KEEP, [[0, 1, NAN], [1.5, 2.5, NAN]]),
    "one column": ('y\n""\n7\n\n8\n\n', KEEP, [[NAN], [7], [NAN], [8], [NAN]]),
    "first row has only text": ("id,a,b\nx,,\ny,9,6\n", FIRST | KEEP, [[NAN, NAN], [9, 6]]),
    "first row ends early": ("id,a,b\nx,7,\ny,9,6\n", FIRST | KEEP, [[7, NAN], [9, 6]]),
    "last row has only text": ("id,a,b\nx,7,8\ny,,\n", FIRST | KEEP, [[7, 8], [NAN, NAN]]),
    "first row has only a date": ("id,a\n2024-01-01,\n2024-01-02,7\n", FIRST | KEEP, [[NAN], [7]]),
    "text in one row": ("id,a,b\nx,7,8\n,9,\n", FIRST | KEEP, [[7, 8], [9, NAN]]),
    "an index saved twice": (",Unnamed: 0,a\n0,0,7\n", {"exclude": ["Unnamed: 0"]}, [[7]]),
    "missing where it is left out": ("id,a,b\n,7,8\nNA,9,6\n", ID, N),
}

# The text, the options and a part of the message.
REFUSALS = {
    "misspelt": ("id,größe\nx,7\n", {"exclude": ["Id"]}, "'Id'; its columns are 'id', 'größe'"),
    "no names": ("7,8\n9,6\n", {"columns": ["a"]}, "have no names, so choose them by position"),
    "too far": ("7,8\n9,6\n", {"columns": [2]}, "no column at position 2; it has 2 columns"),
    "twice": ("a,b\n7,8\n", {"columns": ["a", 0]}, "twice"),
    "one name twice": ("a,a\n7,8\n", {"columns": ["a"]}, "2 columns are named 'a'"),
    "nothing left": ("a\n7\n", {"exclude": ["a"]}, "leaves no column"),
    "flaw in the first row": ("id,a\nx,n.a.\ny,7\n", FIRST | KEEP, "line 2, column 2: 'n.a.'"),
    "a gap above what is no total": ("id,a\nx,7\n,\nTotal,9\n", ID, "line 3, column 1"),
    "a dash may be zero": ("a,b\n7,8\n-,6\n", KEEP, "'-' is not a number, in the column 'a'"),
    "cut within a row": ("id,a,b\nx,7,8\ny,9", ID | KEEP, "line 3, column 3: the row has 2 cells"),
    "cut within quotes": ('a,id\n7,x\n9,"y\nz', ID, "line 3, column 2: a quote opens"),
    "quotes that would swallow rows": ('id\ta\n"x\t7\ny\t8\n"z\t9\n', ID, "line 2, column 1"),
    "separator in bare text": ("id,a\nx,7\ny, z,8\n", ID, "line 3, column 3: the row has 3 cells"),
    "long first row": ("id,a\ny, z,8\nx,7\nw,9\n", FIRST, "line 2"),
    "after text of several lines": ('id,a\n"x\n\ny",7\nz,\n', ID, "line 5, column 2"),
    "years or a row": ("id,2020,2021\nx,7,8\n", FIRST, "may be a row of numbers or a header"),
    "names and a year": ("id,2020,a\nx,7,8\n", {}, "may be a row of numbers or a header"),
    "a series or a row": ("id,0\nx,1.5\n", FIRST, "may be a row of numbers or a header"),
    "an index or a missing cell": (",2020,2021\n5,7,8\n", KEEP, "or a header"),
}


@pytest.fixture
def table(tmp_path):
    def save(text):
        (tmp_path / "a.csv").write_bytes(text.encode())
        return tmp_path / "a.csv"

    return save


@pytest.mark.parametrize("case", READINGS)
def test_reads(formats, table, case):
    text, options, expected = READINGS[case]
    array, _ = formats.read(table(text), **options)
    np.testing.assert_array_equal(array, np.array(expected, float), strict=True)


@pytest.mark.parametrize("case", REFUSALS)
def test_refuses(refusal, table, case):
    text, options, cause = REFUSALS[case]
    message = refusal(table(text), **options)
    assert "a.csv: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("formats", "exclude", "missing"),
    [
        ("python", "exclude=['id', 'the day']", "missing='nan'"),
        ("cpp", "--exclude id,'the day'", "--missing nan"),
    ],
    indirect=["formats"],
)
def test_errors_name_the_column_and_the_option(refusal, table, exclude, missing):
    path = table("id,a,the day\nx,,2024-01-01\n")
    assert "in the column 'id'" in (message := refusal(path))
    assert exclude in message
    assert "in the column 'a'" in (message := refusal(path, columns=["a"]))
    assert missing in message


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n", " \r\n"])
def test_a_total_is_skipped_with_a_note(formats, table, end):
    array, notes = formats.read(
        table(end.join(["id,a,b", "x,7,8", "y,9,6", "Total,16,14", ""])), **ID
    )
    assert array.tolist() == N
    assert "skipped the last row, which is the others' total" in notes[-1]


def test_notes_tell_of_rows_that_may_not_be_data(formats, table):
    _, notes = formats.read(table("id,a\nx,7\n,\nTotal,8\n"), **ID, **KEEP)
    assert "read 1 empty row as NaN" in notes[1]
    assert "the last row seems to be a total" in notes[2]


@pytest.mark.parametrize("writer", ["pandas", "pandas with an index", "polars", "excel"])
def test_what_libraries_write(formats, tmp_path, writer):
    """The rows span several of the parser's chunks."""
    pd, random = pytest.importorskip("pandas"), np.random.default_rng(11)
    rows, path = 25_000, tmp_path / "a.csv"
    numbers = random.standard_normal((rows, 2))
    numbers[random.random((rows, 2)) < 0.2] = numbers[0] = numbers[-1] = NAN
    flags = random.random(rows) < 0.5
    notes = random.choice(["", "Li, j", 'a "b"', "1;2\n3\t4\n", "𝑥é", "# 7"], rows).tolist()
    columns = {"note": notes, "x": numbers[:, 0], "flag": flags, "y": numbers[:, 1]}
    if writer == "polars":
        pytest.importorskip("polars").DataFrame(columns, nan_to_null=True).write_csv(path)
    elif writer == "excel":
        frame = pd.DataFrame(columns | {"flag": np.where(flags, "TRUE", "FALSE")})
        style = {"sep": "\t", "decimal": ",", "lineterminator": "\r\n", "encoding": "utf-16"}
        frame.to_csv(path, index=False, quoting=csv.QUOTE_MINIMAL, **style)
    else:
        pd.DataFrame(columns).to_csv(path, index=writer != "pandas")
    array, _ = formats.read(path, exclude=["note"], missing="nan")
    np.testing.assert_array_equal(array, np.c_[numbers[:, 0], flags, numbers[:, 1]], strict=True)


@pytest.mark.parametrize("order", ["C", "F"])
def test_columns_of_an_array_are_chosen_by_position(formats, refusal, tmp_path, order):
    array = np.asarray(np.random.default_rng(12).standard_normal((70_000, 5)), order=order)
    np.save(tmp_path / "a.npy", array)
    chosen, _ = formats.read(tmp_path / "a.npy", columns=[-1, 0, 1, 3])
    np.testing.assert_array_equal(chosen, array[:, [-1, 0, 1, 3]])
    assert "have no names" in refusal(tmp_path / "a.npy", exclude=["id"])


@pytest.mark.parametrize("name", ["a.csv", "a.npy"])
def test_dtype(formats, refusal, tmp_path, name):
    path, array = tmp_path / name, np.arange(0.1, 150_000).reshape(-1, 3)
    formats.write(array, path)
    for dtype in ("float32", "complex128"):
        loaded, _ = formats.read(path, dtype=dtype)
        np.testing.assert_array_equal(loaded, array.astype(dtype), strict=True)
    formats.write(np.array([[np.inf, 1e300]]), path)
    assert f"{name}: holds a number too large for float32" in refusal(path, dtype="float32")
    formats.write(np.array([[2j]]), path)
    assert "does not convert to float64" in refusal(path, dtype="float64")
