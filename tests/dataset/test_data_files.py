import json
import sys

import pytest

import ms2torch as ms
from ms2torch.commands.compare.findings import Comparison
from ms2torch.commands.suite import reports
from ms2torch.core import notices
from tests.recorded import data_files

RECORDED = json.loads(data_files.RECORDING.read_text())["values"]
CASES = data_files.cases(ms.dataset)
#: The departures in docs/datasets.md, and files that only MindSpore refuses: a column's rows.
OURS = {
    "csv: an exponent for an int": ("a", ["1000"]),
    "csv: an underscore in a number": None,
    "csv: empty numbers": ("a", ["7", "1"]),
    "csv: line ends in quotes": ("b", ["p\rq"]),
    "csv: CR alone ends lines": ("a", ["x", "z"]),
    "csv: a quote inside a field": ("a", ['5" nail']),
    "csv: a comma ends each line": ("b", ["y"]),
    "csv: quoted names": ("b c", ["y"]),
    "text: CRLF": ("text", ["one", "two"]),
    "text: CR alone": ("text", ["one", "two"]),
    "voc: a box at the edge": ("label", ["[[0], [1]]"]),
    "voc: only a box at the edge": ("label", ["[[0]]", "[[1]]"]),
    "voc: a box past the edge": ("label", ["[[0], [1]]"]),
    "voc: spaces round a name": ("label", ["[[1], [1], [0]]"]),
    "voc: no object": ("image", [2]),
    "voc: a list with blank lines": ("image", [1]),
    "coco: no id": ("category_id", ["[[1]]"]),
    "coco: an unknown category": ("category_id", ["[[9]]"]),
    "folder: suffixes": ("image", [1, 2]),
    "folder: a hidden class": ("label", ["0"]),
    "folder: an empty hidden class": ("label", ["0"]),
}


@pytest.mark.parametrize("title", CASES)
def test_a_file_gives_mindspores_rows_or_is_refused(title):
    want = OURS.get(title, RECORDED[title])
    if title == "csv: a NUL" and sys.version_info < (3, 11):
        want = None  # Python's reader refuses it.
    if want is None:
        with pytest.raises((RuntimeError, ValueError)):
            data_files.rows_of(CASES[title])
    elif title in OURS:
        assert [row[want[0]] for row in data_files.rows_of(CASES[title])] == want[1]
    else:
        assert data_files.rows_of(CASES[title]) == want


@pytest.mark.parametrize("title", ["voc: no object", "voc: an object with no name"])
def test_what_is_left_out_is_reported(title):
    data_files.rows_of(CASES[title])
    assert "the first in 0.xml" in "".join(notices.take_summary())


@pytest.mark.parametrize(
    "read",
    [
        lambda path: ms.dataset.CocoDataset(path.parent, path),
        ms.dataset.ManifestDataset,
        ms.dataset.Schema,
        lambda path: ms.dataset.config.load(str(path)),
        reports.load,
        Comparison.load,
    ],
)
def test_deeply_nested_json_is_refused_by_name(read, tmp_path):
    (tmp_path / "deep.json").write_text("[" * 200_000)
    with pytest.raises((RuntimeError, ValueError), match="deep.json") as caught:
        read(tmp_path / "deep.json")
    assert not isinstance(caught.value, RecursionError)
