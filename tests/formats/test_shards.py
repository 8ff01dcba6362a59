import numpy as np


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
