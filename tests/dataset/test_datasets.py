import json
import multiprocessing
import os

import numpy as np
import pytest
from PIL import Image

import ms2torch as ms
from ms2torch import dataset as ds
from ms2torch.dataset import vision
from tests.recorded import pipelines

RECORDED = json.loads(pipelines.RECORDING.read_text())["values"]


@pytest.fixture(scope="module")
def scope(tmp_path_factory):
    return pipelines.names(ms, tmp_path_factory.mktemp("data"))


def column(dataset, index=0):
    rows = dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)
    return [row[index].tolist() for row in rows]


@pytest.mark.parametrize("call", pipelines.TRANSFORMS.split("\n")[1:-1])
def test_a_transform_gives_mindspores_pixels(call, scope):
    dtype, shape, values = pipelines.described(eval(call, scope))
    assert [dtype, shape] == RECORDED[call][:2]
    np.testing.assert_allclose(values, RECORDED[call][2], atol=1 if dtype == "uint8" else 2e-4)


@pytest.mark.parametrize("call", pipelines.PIPELINES.split("\n")[1:-1])
def test_a_pipeline_gives_mindspores_rows(call, scope):
    assert pipelines.contents(eval(call, scope)) == RECORDED[call]


def test_a_seed_repeats_a_run_whatever_the_number_of_workers():
    images = np.random.RandomState(0).randint(0, 256, (300, 4, 4, 3)).astype(np.uint8)

    def run(workers):
        ms.set_seed(3)
        crop = [vision.RandomCrop(2), vision.RandomHorizontalFlip()]
        source = ds.NumpySlicesDataset({"image": images})
        return column(source.map(crop, num_parallel_workers=workers).batch(7))

    first = run(1)
    assert first == run(2)
    assert len({str(batch) for batch in first}) == 43


@pytest.mark.parametrize(
    "fault, words", [(lambda: 1 / 0, "row 200.*ZeroDivisionError"), (lambda: os._exit(3), "worker")]
)
def test_a_fault_in_a_worker_ends_the_run_and_leaves_no_process(fault, words):
    parent = os.getpid()

    def work(x):
        return fault() if x == 200 and os.getpid() != parent else x

    source = ds.NumpySlicesDataset(np.arange(400), shuffle=False)
    with pytest.raises(RuntimeError, match=words):
        column(source.map(work, num_parallel_workers=2, python_multiprocessing=True))
    assert not multiprocessing.active_children()


def test_an_image_folder_as_people_have_it(tmp_path):
    for name, mode in (("猫/a.JPG", "L"), ("dog/b c.png", "RGBA")):
        (tmp_path / name).parent.mkdir()
        Image.new(mode, (3, 2)).save(tmp_path / name)
    (tmp_path / "dog/Thumbs.db").write_text("stray")
    (tmp_path / "notes.txt").write_text("stray")
    images = ds.ImageFolderDataset(tmp_path, shuffle=False, decode=True)
    assert [np.shape(image) for image in column(images)] == [(2, 3, 3)] * 2
    assert images.get_class_indexing() == {"dog": 0, "猫": 1}
    (tmp_path / "dog/cut.jpg").write_bytes(b"\xff\xd8")
    with pytest.raises(RuntimeError, match=r"row 1 \(.*cut.jpg"):
        column(ds.ImageFolderDataset(tmp_path, shuffle=False, decode=True))


def test_text_and_csv_as_people_save_them(tmp_path):
    path = tmp_path / "t [1].csv"
    path.write_bytes('\ufeffn,text\r\n1,"猫\r\nb"\r\n\r\n,c\r\n,\r\n'.encode())
    table = ds.CSVDataset(path, column_defaults=[7, ""], shuffle=False)
    assert (table.get_col_names(), column(table)) == (["n", "text"], [1, 7])
    assert column(table, 1) == ["猫\nb", "c"]
    assert column(ds.TextFileDataset(path, shuffle=False))[::3] == ["n,text", ",c"]


@pytest.mark.parametrize(
    "content, words",
    [
        (b"n\n1\nx\n", "line 3 of .*t.csv.*could not convert"),
        (b"n\n1,2\n", "line 2 of .*2 fields for 1 columns"),
        (b'n\n"1\n', "not CSV"),
        ("n\n1\n".encode("utf-16"), "t.csv is not UTF-8"),
    ],
)
def test_a_bad_csv_file(tmp_path, content, words):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(RuntimeError, match=words):
        column(ds.CSVDataset(tmp_path / "t.csv", column_defaults=[0]))


def test_shuffled_shards_of_text_cover_every_line_once(tmp_path):
    for i in range(3):
        (tmp_path / f"{i}.txt").write_text("".join(f"{i}{j}\n" for j in range(i + 1)))
    shards = [ds.TextFileDataset(tmp_path / "*.txt", num_shards=2, shard_id=i) for i in (0, 1)]
    assert sorted(column(shards[0]) + column(shards[1])) == ["00", "10", "11", "20", "21", "22"]


def test_a_tfrecord_follows_its_schema_and_a_cut_one_is_named(tmp_path):
    path, record = tmp_path / "a.tfrecord", pipelines.tfrecord([1, 2], b"ab", 0.5)
    schema = ds.Schema()
    schema.add_column("name", "string", [])
    schema.add_column("ids", ms.int32, [2, 1])
    path.write_bytes(record)
    assert [column(ds.TFRecordDataset(path, schema), i) for i in (0, 1)] == [["ab"], [[[1], [2]]]]
    path.write_bytes(record + record[:-5])
    with pytest.raises(RuntimeError, match="record 1 of .*a.tfrecord.*cut short"):
        column(ds.TFRecordDataset(path, schema))
