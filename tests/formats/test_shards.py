import numpy as np
import pytest


def test_natural_order(formats, tmp_path):
    for number in (10, 2, 1, 100, 9):
        np.save(tmp_path / f"x-{number:0{number % 3}}.npy", np.full(2, number))
    assert formats.read(tmp_path / "x-*.npy")[0].tolist() == [1, 1, 2, 2, 9, 9, 10, 10, 100, 100]


def test_types_promote_and_formats_mix(formats, tmp_path, assert_same_bits):
    top = np.random.default_rng(5).standard_normal((300_000, 2), np.float32)
    np.save(tmp_path / "x1.npy", top)
    np.save(tmp_path / "x2.npy", np.empty((0, 2)))
    (tmp_path / "x3.csv").write_text("a,b\n1,2j\n")
    array, notes = formats.read(tmp_path / "x?.*")
    assert_same_bits(array, np.vstack([top, [[1, 2j]]]))
    assert notes == [f"{tmp_path}/x3.csv: skipped 1 row above the numbers"]


def test_a_file_with_brackets_in_its_name_is_not_a_pattern(formats, tmp_path):
    np.save(tmp_path / "x[1].npy", [[1.0]])
    np.save(tmp_path / "x1.npy", [[2.0]])
    assert formats.read(tmp_path / "x[1].npy")[0].tolist() == [[1]]


def test_widths_must_match(refusal, tmp_path):
    np.save(tmp_path / "x1.npy", np.ones((1, 2)))
    np.save(tmp_path / "x2.npy", np.ones((1, 3)))
    assert f"x2.npy: has 3 columns, but {tmp_path}/x1.npy has 2" in refusal(tmp_path / "x*.npy")


def test_missing_files(refusal, tmp_path):
    assert "x*.npy: no file matches" in refusal(tmp_path / "x*.npy")
    assert "x.npy: No such file" in refusal(tmp_path / "x.npy")


def save_shards(folder, texts):
    for number, text in enumerate(texts, 1):
        (folder / f"x{number}.csv").write_text(text)
    return folder / "x*.csv"


# Shards that each stack to [[1, 2], [3, 4]], and any options.
MATCHES = {
    "other order": (["a,b\n1,2\n", "b,a\n4,3\n"], {}),
    "other dialect": (['"a","b"\n1,2\n', "Title;\nb;a\n4;3\n"], {}),
    "with an index": ([",a,b\n0,1,2\n", '"b" "a"\n"1" 4 3\n'], {}),
    "above units": (["a,b\nm,m\n1,2\n", "b,a\nm,m\n4,3\n"], {}),
    "names of two lines": (['"a\nx",b\n1,2\n', 'b,"a\nx"\n4,3\n'], {}),
    "in comments": (["# a b\n1 2\n", "# b a\n4 3\n"], {}),
    "header skipped": (["a,b\n1,2\n", "b,a\n4,3\n"], {"skip_rows": 1}),
    "numbers skipped": (["0,1\n1,2\n", "1,0\n4,3\n"], {"skip_rows": 1}),
    "other comments": (["# run 1\n1 2\n", "# run 2\n3 4\n"], {}),
    "one header": (["a,b\n1,2\n", "3,4\n"], {}),
    "one name twice": (["a,a\n1,2\n", "a,a\n3,4\n"], {}),
}

# The shards, a part of the message, and whether skipping a line of each would lose no row.
MISMATCHES = {
    "other names": (["a,b\n1,2\n", "a,c\n3,4\n"], "x2.csv: has a column named 'c' where", True),
    "one name twice": (["a,a,b\n1,2,3\n", "a,b,a\n4,5,6\n"], "matched by their column names", True),
    "other names, and none": (["a,b\n1,2\n", "a,c\n3,4\n", "5,6\n"], "the same names", False),
    "two orders, and none": (["a,b\n1,2\n", "b,a\n4,3\n", "5,6\n"], "x3.csv: the order", False),
    "numbered once": (["0,1\n1.5,2.5\n", "1,0\n4.5,3.5\n"], "x1.csv: seems to start with", False),
    "cut after the header": (["a,b\n1,2\n", "a,b\n"], "x2.csv: holds no numbers", False),
    "missing last row": (["a,b\n1,2\n,\n", "a,b\n5,6\n"], "x1.csv: line 3, column 1", False),
}


@pytest.mark.parametrize("case", MATCHES)
def test_columns_are_matched_by_name(formats, tmp_path, case):
    texts, options = MATCHES[case]
    assert formats.read(save_shards(tmp_path, texts), **options)[0].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("case", MISMATCHES)
def test_columns_that_do_not_match_are_refused(formats, refusal, tmp_path, case):
    texts, cause, may_skip = MISMATCHES[case]
    pattern = save_shards(tmp_path, texts)
    message = refusal(pattern)
    assert cause in message
    assert (formats.option("skip_rows", 1) in message) == may_skip
    if may_skip:
        assert formats.read(pattern, skip_rows=1)[0].shape[0] == len(texts)


def test_columns_move_in_every_block_and_type(formats, tmp_path):
    rows = "".join(f"{i}.5,-{i},{i}\n" for i in range(100_000))
    array, _ = formats.read(save_shards(tmp_path, ["a,b,c\n1,2j,3\n", "b,c,a\n" + rows]))
    i = np.arange(100_000)
    np.testing.assert_array_equal(array, np.vstack([[1, 2j, 3], np.c_[i, i + 0.5, -i]]))


def test_many_shards_give_few_notes(formats, tmp_path):
    array, notes = formats.read(save_shards(tmp_path, (f"x\n{i}\n" for i in range(100))))
    assert array[:, 0].tolist() == list(range(100))
    assert len(notes) == 21
    assert "80 more notes" in notes[-1]


def test_a_spark_folder(formats, refusal, tmp_path):
    for number, text in enumerate(["id,a\n", "id,a\nx,1\n", "", "a,id\n2,y\n"]):
        (tmp_path / f"part-0000{number}-c000.csv").write_text(text)
        (tmp_path / f".part-0000{number}-c000.csv.crc").write_bytes(b"crc\0")
    (tmp_path / "_temporary").mkdir()
    assert "has not finished" in refusal(tmp_path)
    (tmp_path / "_SUCCESS").touch()
    assert formats.read(tmp_path, exclude=["id"])[0].tolist() == [[1], [2]]
    (tmp_path / "year=2024").mkdir()
    assert "holds 'year=2024', which is no part" in refusal(tmp_path)
    assert "holds no parts" in refusal(tmp_path / "year=2024")
