"""The HTML views of a handle and of a session."""

from xml.etree import ElementTree

import numpy as np

import tilewise as tw

NAME = '<img src="x"> & $x$'


def parse(shown):
    """The text, and the cells of each row. Nothing but plain layout may be markup."""
    root = ElementTree.fromstring(shown._repr_html_())
    layout = {"div", "p", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert all(element.tag in layout and not element.attrib for element in root.iter())
    rows = [["".join(cell.itertext()) for cell in row] for row in root.iter("tr")]
    return "".join(root.itertext()), rows


def test_small_results(s):
    a = s.upload([[1, 2.5], [3, 4]], NAME)
    text, rows = parse(a)
    assert NAME in text
    assert rows == [["", "0", "1"], ["0", "1.", "2.5"], ["1", "3.", "4."]]
    assert parse(a[0] > 2)[1] == [["", "0", "1"], ["", "False", "True"]]
    assert parse(a.sum())[0] == "10.5"
    assert parse(a[:0])[1] == [["", "0", "1"]]
    assert a._repr_mimebundle_(include=None)["text/plain"] == repr(a)


def test_a_large_matrix_shows_its_corners(bulk):
    a = bulk.upload(np.arange(600 * 500).reshape(600, 500))
    before = bulk.status().bytes_downloaded
    _, rows = parse(a.T)
    assert rows[0] == ["", "0", "1", "2", "3", "…", "596", "597", "598", "599"]
    assert (rows[5][0], rows[-1][:2], rows[-1][-1]) == ("⋮", ["499", "499."], "299999.")
    assert bulk.status().bytes_downloaded - before < 4096


def test_a_large_result_is_not_waited_for(bulk, monkeypatch):
    a = bulk.ones((100, 100))
    monkeypatch.setattr(bulk._client.jobs, "is_pending", lambda _: True)
    monkeypatch.setattr(bulk._graph, "wait", None)
    monkeypatch.setattr(bulk._graph, "fetch", None)
    for view in a._repr_mimebundle_().values():
        assert "still being computed" in view


def test_errors_are_shown(s):
    assert "LinAlgError" in parse(s.cholesky(-s.eye(40)))[0]
    with tw.connect(s.address) as other:
        a = other.eye(2)
    for closed in a, other:
        assert "PreconditionError" in parse(closed)[0]


def test_a_session(s):
    s.upload([1, 2], NAME)
    _, rows = parse(s)
    assert ["Ranks", "4, on a 2×2 grid"] in rows
    assert rows[-1] == [NAME, "(2,)", "float64"]
