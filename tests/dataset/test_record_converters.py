import gzip
import io
import os
import pickle
import struct
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import ms2torch.dataset as ds
from ms2torch import mindrecord
from ms2torch.formats import record_encryption
from ms2torch.formats.tfrecord import Example
from tests.recorded.data_files import put

KEY = "0123456789abcdef"


@pytest.fixture(autouse=True)
def own_folder_and_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(record_encryption, "settings", record_encryption._Settings())


def rows_in(path):
    return list(mindrecord.FileReader(path).get_next())


def pixel(data):
    return np.asarray(Image.open(io.BytesIO(data)))[0, 0]


def save_sample(path="s"):
    rows = [
        (
            np.uint8([[1, 2]] * (i + 1)),
            np.float16(1),
            "x",
            True,
            np.uint32([i, 4]),
            b"a\0",
            3 - i % 2,
        )
        for i in range(3)
    ]
    names = ["a/b", "f16", "s", "b", "u32", "by", "i"]
    ds.GeneratorDataset(rows, names, shuffle=False).save(path)


def test_save_widens_types_as_mindspore_does():
    save_sample()
    types = {"b": "int32", "by": "bytes", "f16": "float32", "i": "int64", "s": "string"}
    assert mindrecord.FileReader("s").schema() == {k: {"type": v} for k, v in types.items()} | {
        "a_b": {"type": "int32", "shape": [-1, 2]},
        "u32": {"type": "int64", "shape": [-1]},
    }
    assert [(len(row["a_b"]), row["by"]) for row in rows_in("s")] == [
        (n, b"a\0") for n in (1, 2, 3)
    ]
    assert ds.MindDataset("s", ["i", "s"])[1] == [2, "x"]


def test_save_stops_at_a_row_that_it_would_lose():
    dataset = ds.GeneratorDataset([np.zeros((1, 2)), np.zeros((1, 3))], "a", shuffle=False)
    with pytest.raises(RuntimeError, match="row 1"):
        dataset.save("s")
    assert not os.path.exists("s")


def test_pages_of_a_category():
    save_sample()
    pages = mindrecord.MindPage("s")
    with pytest.raises(mindrecord.MRMDefineCategoryError):
        pages.category_field = "by"
    pages.category_field = "i"
    assert pages.read_category_info() == (
        '{"categories":[{"count":1,"id":0,"name":"2"},{"count":2,"id":1,"name":"3"}],"key":"i_0"}'
    )
    assert [row["u32"][0] for row in pages.read_at_page_by_id(1, 0, 5)] == [0, 2]
    assert [row["u32"][0] for row in pages.read_at_page_by_name("3", 1, 1)] == [2]
    with pytest.raises(RuntimeError, match="page 3"):
        pages.read_at_page_by_id(1, 3, 1)


def test_an_encrypted_file_needs_its_key_and_leaves_no_plain_text(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    mindrecord.set_enc_key(KEY)
    ds.NumpySlicesDataset(["a secret"], "text").save("s")
    assert rows_in("s") == [{"text": "a secret"}]
    assert sorted(os.listdir()) == ["s", "s.db"]
    assert b"a secret" not in Path("s").read_bytes() + Path("s.db").read_bytes()
    for key, message in ((None, "is encrypted"), (KEY[::-1], "key or the mode is wrong")):
        mindrecord.set_enc_key(key)
        with pytest.raises(RuntimeError, match=message):
            ds.MindDataset("s")


def test_a_cipher_of_the_programs_own():
    mindrecord.set_enc_key(KEY)
    mindrecord.set_enc_mode(lambda source, size, sink, key: sink.write(source.read(size)[::-1]))
    ds.NumpySlicesDataset([7], "a").save("s")
    with pytest.raises(RuntimeError, match="set_dec_mode"):
        rows_in("s")
    mindrecord.set_dec_mode(
        lambda source, size, sink, key: sink.write(source.read(size - 11)[::-1])
    )
    assert rows_in("s") == [{"a": 7}]


def test_mnist():
    for stem, labels in (("train", b"\3\4"), ("t10k", b"\5")):
        put(f"{stem}-images-idx3-ubyte.gz", gzip.compress(bytes(16) + b"\x80" * 784 * len(labels)))
        put(f"{stem}-labels-idx1-ubyte.gz", gzip.compress(bytes(8) + labels))
    assert mindrecord.MnistToMR(".", "m").transform() == mindrecord.SUCCESS
    found = rows_in("m_train.mindrecord") + rows_in("m_test.mindrecord")
    assert [(row["label"], pixel(row["data"])) for row in found] == [(3, 128), (4, 128), (5, 128)]


@pytest.mark.parametrize(
    ("kind", "names", "label"),
    [
        (mindrecord.Cifar10ToMR, "data_batch_1 test_batch", "label"),
        (mindrecord.Cifar100ToMR, "train test", "coarse_label"),
    ],
)
def test_cifar_keeps_its_colours_and_runs_no_code(kind, names, label):
    red = np.uint8([np.repeat([250, 0, 0], 1024)] * 2)
    labels = {b"labels": [1, 2], b"coarse_labels": [1, 2], b"fine_labels": [8, 9]}
    for name in names.split():
        put(name, pickle.dumps({b"data": red, **labels}, 4))
    kind(".", "c").transform([label])
    assert [(row["id"], row[label]) for row in rows_in("c_test")] == [(0, 1), (1, 2)]
    np.testing.assert_allclose(pixel(rows_in("c")[0]["data"]), [250, 0, 0], atol=3)
    put(names.split()[0], pickle.dumps(print))
    with pytest.raises(pickle.UnpicklingError, match="print"):
        kind(".", "d").transform()


def test_csv_keeps_every_row():
    pytest.importorskip("pandas")
    put("t.csv", "\ufeffn,x,ok,name,more\r\n1,0.5,True,NA,0\r\n2,1,False,,0\r\n3,2,True,b,0\r\n")
    mindrecord.CsvToMR("t.csv", "c", ["n", "x", "ok", "name"]).transform()
    assert rows_in("c") == [
        {"n": 1, "x": 0.5, "ok": 1, "name": "NA"},
        {"n": 2, "x": 1.0, "ok": 0, "name": ""},
        {"n": 3, "x": 2.0, "ok": 1, "name": "b"},
    ]


def test_imagenet():
    for name in ("n1/b.JPEG", "n1/a.jpg", "n2/c.JPEG", "n2/notes.txt"):
        put(f"i/{name}", name)
    mindrecord.ImageNetToMR(put("map", "n2 7\nn1 3\nn9 0\n"), "i", "r", 2).transform()
    found = sorted((row["label"], row["image"]) for row in rows_in("r0"))
    assert found == [(3, b"n1/a.jpg"), (3, b"n1/b.JPEG"), (7, b"n2/c.JPEG")]


def test_tfrecord():
    def feature(shape, kind, default=None):
        return SimpleNamespace(shape=shape, dtype=SimpleNamespace(name=kind), default_value=default)

    example = Example()
    example.features.feature.add(key="image/size").value.ints.value.extend([3, 4])
    for key in ("name", "data"):
        example.features.feature.add(key=key).value.bytes.value.append(b"ab")
    data = example.SerializeToString()
    put("t", struct.pack("<Q4x", len(data)) + data + bytes(4))
    features = {"image/size": feature([2], "int64"), "weight": feature([], "float32", 0.5)}
    features |= dict.fromkeys(("name", "data"), feature([], "string"))
    mindrecord.TFRecordToMR("t", "r", features, ["data"]).transform()
    (row,) = rows_in("r")
    assert row.pop("image_size").tolist() == [3, 4]
    assert row == {"name": "ab", "data": b"ab", "weight": 0.5}
