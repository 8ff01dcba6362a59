"""Tables as pandas, R, Octave and spreadsheets write them: read as meant, or refused."""

import numpy as np
import pytest

X = [[1.5, 2.5], [3.5, 4.5]]
N = [[7, 8], [9, 6]]
OCTAVE = "# Created by Octave 9.2.0, Mon Jan 06 10:00:00 2025 UTC <me@host>\n# name: A\n# type: "
MANY = "1.5,2.5\n" * 8

# The text, the matrix, and any options.
READINGS = {
    "pandas": (",0,1\n0,1.5,2.5\n1,3.5,4.5\n", X),
    "pandas, named columns": (",a,b\n0,1.5,2.5\n1,3.5,4.5\n", X),
    "pandas, whole numbers": (",0,1\n0,7,8\n1,9,6\n", N),
    "pandas, shuffled": (",0,1\n5,7,8\n2,9,6\n", N),
    "pandas, joined": (",0,1\n0,1.5,2.5\n0,3.5,4.5\n", X),
    "pandas, years": (",2020,2021\n0,1.5,2.5\n1,3.5,4.5\n", X),
    "pandas, years and shuffled": (",2020,2021\n5,1.5,2.5\n2,3.5,4.5\n", X),
    "pandas, a year and a word": (",a,2021\n0,7,8\n1,9,6\n", N),
    "pandas, labels": (',a,b\njim,1.5,2.5\n"Li, 1,5; 2i",3.5,4.5\n', X),
    "pandas, dates": (",0,1\n2024-01-01 10:00:00,7,8\n2024-01-02 10:00:00,9,6\n", N),
    "pandas, tabs": ("\t0\t1\n0\t1.5\t2.5\n1\t3.5\t4.5\n", X),
    "pandas, blanks": (" 0 1\n0 1.5 2.5\n1 3.5 4.5\n", X),
    "pandas, decimal commas": (";0;1\n0;1,5;2,5\n1;3,5;4,5\n", X),
    "pandas, two index levels": (",,a,b\nx,0,7,8\nx,1,9,6\n", N),
    "pandas, two header levels": (",A,A\n,x,y\nid,,\n0,7,8\n1,9,6\n", N),
    "pandas, saved twice": (",Unnamed: 0,a,b\n0,0,7,8\n1,1,9,6\n", N),
    "pandas, no index label": ("a,b\n0,7,8\n1,9,6\n", N),
    "pandas, header skipped": (",0,1\n0,7,8\n1,9,6\n", N, {"skip_rows": 1}),
    "pandas, no index": ("0,1\n1.5,2.5\n", X[:1]),
    "pandas, series": (",0\n0,1.5\n1,2.5\n", [[1.5], [2.5]]),
    "pandas, series with no index": ("0\n1.5\n2.5\n", [[1.5], [2.5]]),
    "named index": ("id,a\n0,7\n1,9\n", [[0, 7], [1, 9]]),
    "counting below a header": ("a,b\n0,1\n1.5,2.5\n", [[0, 1], [1.5, 2.5]]),
    "counting in decimals": ("0.0,1.0\n1.5,2.5\n", [[0, 1], [1.5, 2.5]]),
    "whole numbers above a few decimals": ("1,2\n1.5,2.5\n3.5,4.5\n", [[1, 2], *X]),
    "write.table": ('"a" "b"\n"1" 7 8\n"2" 9 6\n', N),
    "write.table, one column": ('"x"\n"1" 7\n"2" 9\n', [[7], [9]]),
    "write.table, labels": ('"a" "b"\n"Mazda RX4" 7 8\n"Fiat; 128, i" 9 6\n', N),
    "write.table, no quotes": ("a b\n1 7 8\n2 9 6\n", N),
    "write.table, labels and no quotes": ("a\tb\njim\t7\t8\nann\t9\t6\n", N),
    "write.table, numbered columns": ('"1" "2"\n"1" 7 8\n"2" 9 6\n', N),
    "write.table, decimal commas": ('"a" "b"\n"x" 1,5 2,5\n"y" 3,5 4,5\n', X),
    "write.table, header skipped": ('"a" "b"\n"1" 7 8\n"2" 9 6\n', N, {"skip_rows": 1}),
    "write.csv": ('"","V1","V2"\n"1",7,8\n"2",9,6\n', N),
    "write.csv, numbered columns": ('"","1","2"\n"1",7,8\n"2",9,6\n', N),
    "write.csv, no row names": ('"1","2"\n1.5,2.5\n3.5,4.5\n', X),
    "write.csv2": ('"";"a";"b"\n"1";1,5;2,5\n"2";3,5;4,5\n', X),
    "true and false as names": ("True,Predicted\n7,8\n9,6\n", N),
    "crosstab": (",False,True\n0,7,8\n1,9,6\n", N),
    "booleans below a header": ("a,b\nTrue,False\nFalse,False\n", [[1, 0], [0, 0]]),
    "title of one cell": ("Results\n1.5,2.5\n3.5,4.5\n", X),
    "title with a comma": ("Run 7, final\n1,7,8\n2,9,6\n", [[1, 7, 8], [2, 9, 6]]),
    "title above a blank line": ("The table\n\n1 7 8\n2 9 6\n", [[1, 7, 8], [2, 9, 6]]),
    "title with one separator": ("Results,\n1,7,8\n2,9,6\n", [[1, 7, 8], [2, 9, 6]]),
    "padded title and an empty row": ("Results,\n,\n7,8\n9,6\n", N),
    "empty rows above the header": (",\nResults,\n,\na,b\n7,8\n9,6\n", N),
    "empty rows at the end": ('a,b\n7,8\n\n9,6\n,\n\n"",""\n', N),
    "a decimal comma settles it": ("1,234;5\n2,5;6\n", [[1.234, 5], [2.5, 6]]),
    "a decimal point settles it": ("12.000;3\n0.125;4\n", [[12, 3], [0.125, 4]]),
    "settled after many rows": ("1,500;1\n" * 1500 + "1,5;1\n", [[1.5, 1]] * 1501),
    "three decimals and commas": ("12.000,3\n1.500,4\n", [[12, 3], [1.5, 4]]),
    "three decimals and tabs": ("1.500\t2.500\n3.500\t4.500\n", X),
    "octave": (
        OCTAVE + "matrix\n# rows: 2\n# columns: 3\n 0 1 2\n 3 4 5\n\n\n",
        [[0, 1, 2], [3, 4, 5]],
    ),
    "octave, scalar": (OCTAVE + "scalar\n0\n\n\n", [[0]]),
    "a comment on a type": ("# type: calibration\n7,8\n9,6\n", N),
}

# The text, a part of the message, and the matrix for each option that the message must name.
DOUBTS = {
    "counting above whole numbers": (
        "0,1\n7,8\n",
        "line 1, column 1: '0,1' may be a row of numbers or a header",
        {("skip_rows", 0): [[0, 1], [7, 8]], ("skip_rows", 1): [[7, 8]]},
    ),
    "counting above one whole number": (
        "0,1\n1.5,2\n",
        "or a header",
        {("skip_rows", 0): [[0, 1], [1.5, 2]], ("skip_rows", 1): [[1.5, 2]]},
    ),
    "zero above even steps": (
        "0\n0.1\n0.2\n",
        "or a header",
        {("skip_rows", 0): [[0], [0.1], [0.2]]},
    ),
    "counting below a title": ("Results,\n0,1\n7,8\n", "line 2", {("skip_rows", 2): [[7, 8]]}),
    "years above decimals": ("2020,2021\n" + MANY, "or a header", {("skip_rows", 1): X[:1] * 8}),
    "quoted whole numbers": ('"1","2"\n7,8\n9,6\n', "or a header", {("skip_rows", 1): N}),
    "years beside a word": ("id,2020,2021\n1,7,8\n", "'id'", {("skip_rows", 1): [[1, 7, 8]]}),
    "title or header": ("a b\n3 7 8\n", "is one cell short", {("skip_rows", 1): [[3, 7, 8]]}),
    "title or one name": ("x\n1 7\n2 9\n", "one cell short", {("skip_rows", 1): [[1, 7], [2, 9]]}),
    "indented name": (" x\n5 7\n3 9\n", "one cell short", {("skip_rows", 1): [[5, 7], [3, 9]]}),
    "row names and no header": (
        '"1" 7\n"2" 9\n',
        "row names",
        {("skip_rows", 0): [[1, 7], [2, 9]]},
    ),
    "one column or two": (
        "x\n1,5\n2,25\n",
        "line 2, column 1: below a header of one cell, '1,5' may be one number or two",
        {("decimal", ","): [[1.5], [2.25]], ("separator", ","): [[1, 5], [2, 25]]},
    ),
    "points beside semicolons": (
        "12.000;3\n1.500;4\n",
        "line 1, column 1: the point in '12.000' may mark decimals or thousands",
        {("decimal", "."): [[12, 3], [1.5, 4]], ("decimal", ","): [[12000, 3], [1500, 4]]},
    ),
    "a comma beside semicolons": (
        "1,234;5\n",
        "the comma in '1,234' may mark decimals or thousands",
        {("decimal", "."): [[1234, 5]], ("decimal", ","): [[1.234, 5]]},
    ),
    "points beside tabs": ("12.000\t3\n", "or thousands", {("decimal", ","): [[12000, 3]]}),
    "points in one column": ("12.000\n750\n", "or thousands", {("decimal", ","): [[12000], [750]]}),
    "a point after many rows": (
        "1;2\n" * 1500 + "−1.000;2\n",
        "line 1501, column 1: the point",
        {("decimal", ","): [[1, 2]] * 1500 + [[-1000, 2]]},
    ),
}

# The text, a part of the message, and any options.
REFUSALS = {
    "row of missing cells": ("a,b\n1,2\n,\n5,6\n", "line 3, column 1: the cell is empty"),
    "missing cell of a series": ('y\n1.5\n""\n5\n', "line 3, column 1: the cell is empty"),
    "missing last cell of a series": ('y\n1.5\n""\n', "line 3, column 1: the cell is empty"),
    "missing first row": ("a,b\n,\n1,2\n", "line 2, column 1: the cell is empty"),
    "missing first row, no header": (",\n1,2\n", "line 1, column 1: the cell is empty"),
    "missing first row, header skipped": ("a,b\n,\n1,2\n", "line 2, column 1", {"skip_rows": 1}),
    "missing row between tabs": ("1\t2\n\t\n5\t6\n", "line 2, column 1: the cell is empty"),
    "missing row with an index": (",a,b\n0,,\n1,5,6\n", "line 2, column 2: the cell is empty"),
    "missing row after many": ("1,2\n" * 1500 + ",\n5,6\n", "line 1501, column 1"),
    "first row of question marks": ("a,b\n?,?\n1,2\n", "line 2, column 1: '?' is not a number"),
    "labels below a padded title": ("Results,\nann,7,8\n", "line 2, column 1: 'ann'"),
    "first value below a limit": ("y\n<0.5\n2\n", "line 2, column 1: '<0.5' is not a number"),
    "first value after a word": ("y\nabout 1.5\n2\n", "line 2, column 1: 'about 1.5'"),
    "first value in wide digits": ("y\n１２\n2\n", "line 2, column 1"),
    "first row of database nulls": ("\\N\t\\N\n1\t2\n", "line 1, column 1"),
    "missing first cell": (",0,1\n1,0,1\n1,1,0\n", "line 1, column 1: the cell is empty"),
    "octave, diagonal": (OCTAVE + "diagonal matrix\n# rows: 2\n# columns: 2\n7\n8\n", "full(A)"),
    "octave, sparse": (
        OCTAVE + "sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 2\n2 1 5\n",
        "line 3, column 1: Octave stores the type 'sparse matrix'",
    ),
    "octave, sparse and skipped": (OCTAVE + "sparse matrix\n2 1 5\n", "full(A)", {"skip_rows": 3}),
    "octave, permutation": (OCTAVE + "permutation matrix\n# size: 2\n# orient: c\n2\n1\n", "full"),
    "octave, range": (OCTAVE + "double_range\n# base, limit, increment\n1 5 1\n", "'double_range'"),
    "octave, integers": (OCTAVE + "int32 matrix\n# ndims: 2\n 1 1\n  7\n", "'int32 matrix'"),
    "octave, three dimensions": (OCTAVE + "matrix\n# ndims: 3\n 1 1 1\n 7\n", "'ndims'"),
    "octave, two variables": (OCTAVE + "scalar\n7\n\n\n# name: B\n# type: scalar\n8\n", "line 7"),
    "matrix market below a comment": (
        "% from Ann\n%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n",
        "line 2, column 1: the %%MatrixMarket banner must be the first line",
    ),
}


@pytest.fixture
def table(tmp_path):
    def save(text):
        (tmp_path / "a.csv").write_text(text)
        return tmp_path / "a.csv"

    return save


@pytest.mark.parametrize("case", READINGS)
def test_reads(formats, table, assert_same_bits, case):
    text, expected, *options = READINGS[case]
    assert_same_bits(formats.read(table(text), **dict(*options))[0], np.array(expected, float))


@pytest.mark.parametrize("case", DOUBTS)
def test_a_doubt_is_refused_with_the_options_that_settle_it(formats, refusal, table, case):
    text, cause, readings = DOUBTS[case]
    message = refusal(table(text))
    assert cause in message
    for (name, value), expected in readings.items():
        assert formats.option(name, repr(value)) in message
        assert formats.read(table(text), **{name: value})[0].tolist() == expected


@pytest.mark.parametrize("case", REFUSALS)
def test_refuses_and_does_not_advise_skipping(formats, refusal, table, case):
    text, cause, *options = REFUSALS[case]
    message = refusal(table(text), **dict(*options))
    assert cause in message
    assert formats.option("skip_rows") not in message


def test_notes_tell_what_was_left_out(formats, table):
    assert "skipped 1 column of row names" in formats.read(table(",a\n0,7\n"))[1][1]
    (note,) = formats.read(table("0,1\n1.5,2.5\n"))[1]
    assert f"{formats.option('skip_rows', 0)} keeps it as a row" in note
