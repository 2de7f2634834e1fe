import json

import numpy as np
import onnxruntime
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ms2torch as ms
from ms2torch import nn, ops, train
from ms2torch.options import options
from tests.recorded import pipelines
from tests.support import assert_close, f32, rand


def data(count=4):
    x = np.arange(count, dtype=np.float32).reshape(-1, 1, 1)
    return ms.dataset.NumpySlicesDataset((x, 2 * x), shuffle=False)


def model(rate=0.01):
    net = nn.Dense(1, 1, "zeros", has_bias=False)
    return ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), rate), {"mae"})


def watching(event, read, seen):
    return ms.LambdaCallback(**{event: lambda run: seen.append(read(run.original_args()))})


def test_a_run_matches_mindspore(tmp_path):
    want = json.loads(pipelines.RECORDING.read_text())["values"]["Model"]
    assert pipelines.run_of_model(ms, tmp_path) == want


@pytest.mark.parametrize(
    "target, mode, steps",
    [("GPU", 0, [3, 6]), ("GPU", 1, [1, 2, 3, 4, 5, 6]), ("CPU", 0, [1, 2, 3, 4, 5, 6, 7, 8])],
)
def test_sink_mode_fires_callbacks_as_often_as_mindspore(target, mode, steps):
    options.update(mode="pynative")
    ms.set_context(device_target=target, mode=mode)
    seen, rows = [], []

    class Net(nn.Cell):
        def construct(self, x, y):
            rows.append(int(x))

    watch = watching("on_train_step_end", lambda params: params.cur_step_num, seen)
    ms.Model(Net()).train(2, data(), watch, dataset_sink_mode=True, sink_size=3)
    assert (seen, rows) == (steps, [0, 1, 2, 3, 0, 1, 2, 3][: steps[-1]])


def test_data_sink_goes_round_the_dataset():
    step = train.data_sink(lambda x, y: int(x), data(), sink_size=3)
    assert [step(), step()] == [2, 1]


def test_fit_stops_early_and_restores_the_best_weights(capsys):
    diverging, seen = model(0.5), []
    stop = train.EarlyStopping(patience=2, restore_best_weights=True)
    weight = watching("on_eval_end", lambda params: float(params.network.weight), seen)
    history = train.History()
    diverging.fit(9, data(), data(), callbacks=[weight, stop, history, train.LossMonitor(4)])
    assert (stop.stopped_epoch, history.epoch) == (3, {"epoch": [1, 2, 3]})
    assert float(diverging.predict(f32([[1]]))) == seen[0]
    assert capsys.readouterr().out.startswith("epoch: 1 step: 4, loss is ")


def test_a_plateau_lowers_the_rate():
    slow, seen = model(1e-9), []
    rate = watching("on_train_epoch_end", lambda p: float(p.optimizer.learning_rate) * 1e9, seen)
    slow.fit(4, data(), data(), callbacks=[train.ReduceLROnPlateau(factor=0.5, patience=2), rate])
    assert_close(seen, [1, 1, 0.5, 0.5])


def test_a_failed_save_keeps_the_older_checkpoint(tmp_path, monkeypatch):
    def fill_the_disk(run):
        monkeypatch.setattr("ms2torch.formats.ckpt.write", lambda *a, **k: open("/", "w"))  # noqa: SIM115

    saver = ms.ModelCheckpoint("a", tmp_path, ms.CheckpointConfig(keep_checkpoint_max=1))
    with pytest.raises(OSError):
        model().train(1, data(), [saver, ms.LambdaCallback(on_train_step_end=fill_the_disk)])
    assert [path.name for path in tmp_path.iterdir()] == ["a-1_1.ckpt"]


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: model().train(1, data().batch(9, True)), "has no rows"),
        (lambda: model().train(1, data().project("column_0")), "not 1 columns"),
        (lambda: model().train(1, data(), sink_size=0), "'sink_size' must be positive"),
        (lambda: ms.Model(nn.ReLU()).eval(data()), "nothing to evaluate"),
        (lambda: ms.Model(nn.ReLU(), amp_level="O2"), "need an optimizer"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_summaries_reach_tensorboard(tmp_path, execution):
    class Net(nn.Dense):
        def construct(self, x):
            ops.ScalarSummary()("input", x.sum())
            return super().construct(x)

    net = Net(1, 1)
    trainer = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()))
    trainer.train(1, data(), ms.SummaryCollector(tmp_path, 2))
    events = EventAccumulator(str(tmp_path)).Reload()
    assert [(e.step, e.value) for e in events.Scalars("input")] == [(1, 0), (3, 2)]
    assert sorted(events.Tags()["histograms"]) == ["bias/auto", "weight/auto"]


def test_log_dir_is_the_records_own_event_file(tmp_path):
    with ms.SummaryRecord(tmp_path) as first, ms.SummaryRecord(tmp_path) as second:
        second.add_value("scalar", "loss", f32(2))
        second.record(1)
    assert {first.log_dir, second.log_dir} == set(map(str, tmp_path.resolve().iterdir()))
    assert EventAccumulator(first.log_dir).Reload().Tags()["scalars"] == []
    assert [e.value for e in EventAccumulator(second.log_dir).Reload().Scalars("loss")] == [2]


def test_the_profiler_lists_operations(tmp_path):
    profiler = ms.Profiler(output_path=tmp_path)
    ops.tanh(f32([1]))
    profiler.analyse()
    assert "aten::tanh" in (tmp_path / "profiler/rank_0_operations.txt").read_text()


def test_exports_give_the_networks_output(tmp_path):
    layers = [nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()]
    net, x = nn.SequentialCell(*layers, nn.Dense(8, 3)), rand(0, 2, 1, 4, 4)
    want = net(x)
    ms.export(net, ops.zeros_like(x), file_name=tmp_path / "net", file_format="MINDIR")
    assert_close(nn.GraphCell(ms.load(tmp_path / "net.mindir")).set_train(False)(x), want)
    ms.export(net.set_train(), ops.zeros_like(x), file_name=tmp_path / "net", file_format="ONNX")
    assert net.training
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    assert_close(session.run(None, {session.get_inputs()[0].name: x.asnumpy()})[0], want)
