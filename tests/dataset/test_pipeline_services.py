"""Callbacks, bad rows, serialisation and the rest. Expected values are MindSpore 2.10's."""

import gzip
import json
import struct
import zlib

import numpy as np
import pytest

import ms2torch as ms
import ms2torch.dataset as ds
from ms2torch.dataset import config
from ms2torch.dataset.debug import DebugHook
from ms2torch.dataset.utils import imshow_det_bbox
from ms2torch.formats.tfrecord import Example
from ms2torch.options import options
from ms2torch.train.callback.dataset_sync import WaitedDSCallback
from tests.recorded import data_files, published_datasets


@pytest.fixture(autouse=True)
def own_folder_and_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(config, "_values", dict(config._values))
    monkeypatch.setattr(config, "_seed", config._Seed())


def numbers(count):
    return ds.NumpySlicesDataset(list(range(count)), ["a"], shuffle=False)


def firsts(dataset):
    return [row[0].tolist() for row in dataset.create_tuple_iterator(None, 1, True)]


def test_a_callback_counts_steps_through_repeats_and_epochs():
    seen = []

    def noting(event):
        return lambda _, at: seen.append(
            (event, at.cur_epoch_num, at.cur_step_num, at.cur_step_num_in_epoch)
        )

    events = ("begin", "epoch_begin", "step_begin", "epoch_end")
    callback = type("Noting", (ds.DSCallback,), {f"ds_{e}": noting(e) for e in events})(4)
    rows = numbers(3).map(abs, callbacks=callback).repeat(2).create_tuple_iterator(num_epochs=2)
    assert len([*rows, *rows]) == 12
    assert seen == [
        ("begin", 0, 0, 0),
        *[("epoch_begin", 1, 0, 0), ("step_begin", 1, 1, 1), ("step_begin", 1, 5, 5)],
        *[("epoch_end", 1, 6, 6), ("epoch_begin", 2, 6, 0), ("step_begin", 2, 7, 1)],
        *[("step_begin", 2, 11, 5), ("epoch_end", 2, 12, 6)],
    ]


def test_a_waited_callback_acts_between_a_models_steps():
    class Shift(WaitedDSCallback):
        by = 0

        def sync_step_begin(self, train_run_context, ds_run_context):
            self.by = 10 * train_run_context.original_args().cur_step_num

    class Seeing(ms.nn.Cell):
        def construct(self, x):
            seen.append(x.asnumpy().tolist())
            return x

    seen, shift = [], Shift(2)
    dataset = numbers(6).map(lambda x: x + shift.by, callbacks=shift).batch(2)
    ms.Model(Seeing()).train(1, dataset, [shift], dataset_sink_mode=False)
    assert seen == [[0, 1], [12, 13], [24, 25]]


def test_sync_update_takes_effect_from_the_next_batch():
    state, seen = {"by": 0}, []
    dataset = numbers(6).sync_wait("policy", callback=state.update)
    dataset = dataset.map(lambda x: x + state["by"], num_parallel_workers=4).batch(2)
    for (batch,) in dataset.create_tuple_iterator(None, 1, True):
        seen.append(batch.tolist())
        dataset.sync_update("policy", data={"by": 10 * len(seen)})
    assert seen == [[0, 1], [12, 13], [24, 25]]
    with pytest.raises(RuntimeError, match="other"):
        dataset.sync_update("other")


@pytest.mark.parametrize(("mode", "want"), [("SKIP", []), ("REPLACE", [1, 2])])
def test_bad_rows_are_skipped_or_replaced_and_logged(mode, want, caplog):
    config.set_error_samples_mode(config.ErrorSamplesMode[mode])
    good = {n: n for n in (1, 2, 4, 5, 6)}
    assert firsts(numbers(7).map(lambda x: good[int(x)])) == [*good, *want]
    assert "row 3" in caplog.text


def test_debug_hooks_see_each_operations_input_and_output():
    class Keeping(DebugHook):
        def compute(self, *args):
            seen.append((self.prev_op_name, int(args[0][0])))

    seen = []
    config.set_debug_mode(True, [Keeping()])
    assert firsts(numbers(3).skip(2).map([np.negative, np.square])) == [4]
    assert seen == [("negative", 2), ("negative", -2), ("square", 4)]


def test_a_pipeline_is_rebuilt_from_its_json():
    published_datasets.images("d/a/1.png d/a/2.png d/b/1.png d/b/2.png", size=(6, 6, 3))
    source = ds.ImageFolderDataset("d", shuffle=False, num_shards=2, shard_id=1)
    vision = ds.vision
    steps = [vision.Decode(), vision.Resize((4, 2), vision.Inter.NEAREST), vision.HWC2CHW()]
    images = source.map(steps).map(ds.transforms.TypeCast(ms.float16))
    dataset = (images + images).rename("label", "y").padded_batch(2).repeat(2).take(3)
    tree = ds.serialize(dataset, "p.json")
    assert tree["op_type"] == "Take" and tree == json.loads(json.dumps(tree))
    again = ds.deserialize(json_filepath="p.json")
    assert firsts(again) == firsts(dataset) and again.output_types() == dataset.output_types()
    assert ds.compare(again, dataset) and not ds.compare(again, dataset.skip(1))


def test_json_neither_holds_nor_runs_the_programs_code():
    tree = ds.serialize(ds.FakeImageDataset(2).map(lambda x: x))
    with pytest.raises(RuntimeError, match="<lambda> is Python code"):
        ds.deserialize(tree)
    tree["operations"] = {"kind": "object", "module": "builtins", "of": "print", "arguments": {}}
    with pytest.raises(RuntimeError, match=r"builtins\.print is no part"):
        ds.deserialize(tree)


def test_a_files_name_is_given_only_once_its_column_is_renamed():
    data_files.image("JPEGImages/cat.jpg")
    data_files.put("Annotations/cat.xml", f"<annotation>{data_files.box()}</annotation>")
    data_files.put("ImageSets/Main/train.txt", "cat\n")
    dataset = ds.VOCDataset(".", "Detection", extra_metadata=True)
    assert len(next(iter(dataset))) == 5
    assert firsts(dataset.rename("_meta-filename", "name").project("name")) == ["cat"]


@pytest.mark.parametrize(("kind", "pack"), [("ZLIB", zlib.compress), ("GZIP", gzip.compress)])
def test_compressed_tfrecords(kind, pack):
    example = Example()
    example.features.feature.add(key="a").value.ints.value.extend(range(9000))
    data = example.SerializeToString()
    packed = pack((struct.pack("<Q4x", len(data)) + data + bytes(4)) * 3)
    dataset = ds.TFRecordDataset(data_files.put("t", packed), compression_type=kind)
    assert firsts(dataset) == [list(range(9000))] * 3
    data_files.put("t", packed[:-20])
    with pytest.raises(RuntimeError, match="cut short"):
        firsts(dataset)


def test_records_shuffle_by_file_or_within_each():
    config.set_seed(3)
    numbers(24).save("r", 4)
    files = [firsts(ds.MindDataset([f"r{i}"], shuffle=False)) for i in range(4)]
    by_file = np.reshape(firsts(ds.MindDataset("r0", shuffle=ds.Shuffle.FILES)), (4, 6)).tolist()
    within = np.reshape(firsts(ds.MindDataset("r0", shuffle=ds.Shuffle.INFILE)), (4, 6)).tolist()
    assert files == sorted(by_file) == list(map(sorted, within)) and files not in (by_file, within)


def test_lines_are_read_by_number():
    reader = ds.LineReader(data_files.put("t", "one\r\n\né"))
    assert [reader.readline(i + 1) for i in range(len(reader))] == ["one", "", "é"]
    with pytest.raises(ValueError, match="line"):
        reader[0]


def test_only_boxes_that_score_enough_are_drawn():
    boxes, black = (
        np.float32([[2, 2, 6, 6, 0.9], [50, 50, 6, 6, 0.1]]),
        np.zeros((64, 64, 3), np.uint8),
    )
    drawn = imshow_det_bbox(
        black, boxes, np.array([[0], [0]]), None, ["a"], 0.5, font_size=0.1, show=False
    )
    assert drawn[2, 5].tolist() == [0, 255, 0] and not drawn[40:].any() and not black.any()


@pytest.mark.parametrize(("release", "want"), [("1.7", [[0, 5], [1, 6]]), ("1.8", [0, 5, 1, 6])])
def test_flat_map_gives_the_columns_apart_since_1_8(release, want):
    options.update(api=release)
    ms.core.context.restore({})
    pairs = ds.NumpySlicesDataset(([0, 1], [5, 6]), shuffle=False)
    flat = pairs.flat_map(lambda *given: ds.NumpySlicesDataset(np.array(given), shuffle=False))
    assert firsts(flat) == want


def test_a_rank_receives_its_own_rows_round_and_round():
    dataset = numbers(2)
    assert [int(dataset.recv()) for _ in range(3)] == [0, 1, 0]
