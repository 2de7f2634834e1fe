import numpy as np
import pytest

from ms2torch import dataset as ds
from ms2torch.formats import record_fields
from ms2torch.mindrecord import FileReader, FileWriter
from tests.long.zoo_data import write_graph

SCHEMA = {
    "name": {"type": "string"},
    "label": {"type": "int32"},
    "data": {"type": "bytes"},
    "ids": {"type": "int64", "shape": [-1]},
    "box": {"type": "float32", "shape": [-1, 2]},
}


def row(i):
    ids = np.int64([i, -129, 70000, -(2**40), 127][: i % 6])
    box = np.float32([[i, 0.5]])
    return {"name": "猫" * i, "label": i, "data": bytes(900 + i), "ids": ids, "box": box}


def write(path, count, shards=1, commit=True, **options):
    writer = FileWriter(path, shards, **options)
    writer.set_page_size(2**15)
    writer.set_header_size(2**14)
    writer.add_schema(SCHEMA)
    writer.write_raw_data([row(i) for i in range(count)])
    return writer.commit() if commit else writer


def labels(path, **options):
    return [int(r[0]) for r in ds.MindDataset(path, ["label"], shuffle=False, **options)]


def test_ints_are_packed_in_their_least_width():
    _, blob = record_fields.encode(
        {"v": SCHEMA["ids"]}, {"v": np.int64([127, -129, -128, 2**31, 1])}
    )
    assert blob.hex() == "00000005" + "1300" + "7f" + "7fff" + "80" + "0000008000000000" + "01"


def test_rows_come_back_across_pages_and_shards(tmp_path):
    write(tmp_path / "数据 1", 301, shards=2)
    for i, found in enumerate(FileReader(tmp_path / "数据 11").get_next()):
        np.testing.assert_equal(found, row(i))
    assert labels(tmp_path / "数据 10") == list(range(301))
    assert labels([tmp_path / "数据 11"], num_samples=2) == [151, 152]


def test_padding_evens_the_shards(tmp_path):
    write(tmp_path / "a", 3)
    padding = {"padded_sample": {"label": -1}, "num_padded": 1, "num_shards": 2}
    assert [labels(tmp_path / "a", shard_id=i, **padding) for i in (0, 1)] == [[0, 2], [1, -1]]


def test_old_files_stay_until_commit_and_can_be_added_to(tmp_path):
    path = tmp_path / "a"
    write(path, 2)
    with pytest.raises(RuntimeError, match="overwrite=True"):
        write(path, 1)
    write(path, 5, commit=False, overwrite=True)
    writer = FileWriter.open_for_append(path)
    writer.write_raw_data([row(9)])
    assert labels(path) == [0, 1]
    writer.commit()
    assert labels(path) == [0, 1, 9]


def test_a_row_that_breaks_the_schema_is_reported(tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr("ms2torch.mindrecord.record_files._log.warning", lambda *a: said.append(a))
    writer = write(tmp_path / "a", 1, commit=False)
    writer.write_raw_data([row(1) | {"label": 2**31}, {"label": 1}, row(2)])
    writer.commit()
    assert labels(tmp_path / "a") == [0, 2]
    assert [(number, str(error)[:20]) for _, number, error in said[:1]] == [
        (1, "'label' does not fit")
    ]
    assert len(said) == 2


@pytest.mark.parametrize(
    "damage, words",
    [
        (lambda a: a.with_name("a.db").unlink(), "has no 'a.db' beside it"),
        (lambda a: a.with_name("a.db").write_text("x" * 999), "a.db' is not the index"),
        (lambda a: a.write_bytes(a.read_bytes()[:-1]), "cut short, and row 2 is missing"),
        (lambda a: a.write_text("<html></html>"), "it seems to be"),
        (lambda a: a.unlink(), "does not exist"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage, words):
    write(tmp_path / "a", 3)
    damage(tmp_path / "a")
    with pytest.raises(ValueError, match=words):
        labels(tmp_path / "a")


def test_a_graph(tmp_path):
    features = np.float32([[1, 2], [3, 4], [5, 6]])
    write_graph(tmp_path / "g", features, [7, 8, 9], [(0, 1), (0, 2), (1, 0)])
    graph = ds.GraphData(tmp_path / "g")
    assert graph.get_all_neighbors([0, 2], 0).tolist() == [[0, 1, 2], [2, -1, -1]]
    found = graph.get_node_feature([2, -1], [1, 2])
    assert [values.tolist() for values in found] == [[[5, 6], [0, 0]], [9, 0]]
    assert graph.get_sampled_neighbors([1], [2], [0]).tolist() == [[1, 0, 0]]
    assert graph.get_neg_sampled_neighbors([1], 1, 0).tolist() == [[1, 2]]
    with pytest.raises(RuntimeError, match="no node 5"):
        graph.get_all_neighbors([5], 0)
