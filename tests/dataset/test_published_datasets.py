import json
from pathlib import Path

import numpy as np
import pytest

import ms2torch.dataset as ds
from tests.recorded import published_datasets as published
from tests.recorded.data_files import put

RECORDED = json.loads(published.RECORDING.read_text())["values"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def column(dataset, name):
    return [row[name].tolist() for row in dataset.create_dict_iterator(1, True)]


@pytest.mark.parametrize("title", published.CASES)
def test_a_published_layout_gives_mindspores_rows_or_is_refused(title):
    want = RECORDED[title]
    if want is None:
        with pytest.raises((RuntimeError, ValueError), match=f"{title.split()[0]}Dataset"):
            published.read(ds, title)
    else:
        assert published.read(ds, title) == want | {"size": len(want["rows"])}


@pytest.mark.parametrize("change", [b"\r\n", b"\xef\xbb\xbf", b"._"])
@pytest.mark.parametrize("name", published.LAYOUTS)
def test_files_as_windows_and_macos_leave_them_read_alike(name, change):
    write, (keywords, *_) = published.LAYOUTS[name]
    write()

    def rows():
        made = published.opened(ds, name, **keywords).create_tuple_iterator(None, 1, True)
        return [list(map(published.shown, row)) for row in made]

    want = rows()
    for path in filter(Path.is_file, list(Path().rglob("*"))):
        content = path.read_bytes()
        if change == b"._":
            path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
        elif b"\0" not in content and path.suffix != ".bin":
            is_ending = change == b"\r\n"
            path.write_bytes(content.replace(b"\n", change) if is_ending else change + content)
    assert rows() == want


def test_a_talk_gives_the_stretch_that_its_line_names():
    published.tedlium()
    first, second = column(published.opened(ds, "Tedlium", release="release3"), "waveform")
    np.testing.assert_allclose(np.array(first) * 32767, [range(8, 12)], 1e-6)
    np.testing.assert_allclose(np.array(second) * 32767, [range(16, 32)], 1e-6)


def test_labels_do_not_depend_on_the_file_system_or_on_other_names():
    published.images("train/positive/1.png train/negative/1.png test/positive/1.png")
    assert column(published.opened(ds, "RenderedSST2"), "label") == [1, 0, 1]
    published.images("images/cake/1.jpg images/cup_cakes/1.jpg")
    put("meta/test.txt", "cup_cakes/1\n")
    assert column(published.opened(ds, "Food101", usage="test"), "label") == ["cup_cakes"]


def test_no_text_is_lost_at_a_files_end_or_between_its_lines():
    put("train.txt", "a B C\n\nd E F")
    assert column(published.opened(ds, "CoNLL2000", usage="train"), "word") == [["a"], ["d"]]
    put("train/pos/1.txt", "one\ntwo\n")
    put("train/neg/1.txt", "")
    assert column(published.opened(ds, "IMDB", usage="train"), "text") == ["one\ntwo", ""]


def test_shards_of_a_tagged_corpus_hold_whole_sentences():
    put("train.txt", "a B C\nb B C\nc B C\n\nd E F\n\n")
    shards = [ds.CoNLL2000Dataset(".", "train", None, False, 2, rank) for rank in (0, 1)]
    assert [column(shard, "word") for shard in shards] == [[["a", "b", "c"]], [["d"]]]


def test_translations_that_do_not_pair_up_are_refused():
    put("training/train.en", "one\ntwo\n")
    put("training/train.de", "eins\n")
    with pytest.raises(RuntimeError, match=r"train\.de.*before sentence 2"):
        list(ds.Multi30kDataset(".", "train"))


def test_a_recording_that_is_cut_short_is_named():
    published.sounds(8000, "0_1.wav")
    put("0_1.wav", Path("0_1.wav").read_bytes()[:-4])
    with pytest.raises(RuntimeError, match=r"0_1\.wav.*cut short"):
        list(ds.YesNoDataset("."))


def test_qmnists_test_part_divides_after_ten_thousand():
    published.idx("qmnist-test-images-idx3-ubyte", 10003, 1, 1)
    published.idx("qmnist-test-labels-idx2-int", 10003, 8, kind=">i4")
    assert [len(ds.QMnistDataset(".", usage)) for usage in ("test10k", "test50k")] == [10000, 3]


def test_random_rows_follow_the_schema_and_repeat_in_each_epoch():
    schema = ds.Schema()
    schema.add_column("image", "uint8", [2, -1])
    schema.add_column("label", "int32", [])
    dataset = ds.RandomDataset(5, schema)
    assert [dtype.name for dtype in dataset.output_types()] == ["uint8", "int32"]
    assert [np.shape(image)[0] for image in column(dataset, "image")] == [2] * 5
    assert column(dataset, "label") == column(dataset, "label")
    assert len(ds.RandomDataset(5, num_samples=3)) == 3


def test_blank_rows_are_no_rows_and_a_place_must_be_a_number():
    put("train.csv", "1,a,b\n \n,,\n")
    assert column(ds.AGNewsDataset(".", "train"), "title") == ["a"]
    published.squad()
    put("dev-v2.0.json", Path("dev-v2.0.json").read_text().replace(": 4", ": NaN"))
    with pytest.raises(RuntimeError, match=r"dev-v2\.0\.json.*NaN"):
        list(ds.SQuADDataset(".", "dev"))
