import json
import os
import signal

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn, train
from ms2torch.train import profiler
from ms2torch.train.callback.checkpoint import CheckpointManager
from tests.support import f32


def model_and_rows():
    net = nn.Dense(10, 5, "ones", "zeros")
    model = ms.Model(net, nn.MSELoss(), nn.Momentum(net.trainable_params(), 0.01, 0.9))
    rows = np.ones((128, 10), "f4"), np.zeros((128, 5), "f4")
    return model, ms.dataset.NumpySlicesDataset(rows, shuffle=False).batch(32)


def weights(model):
    return [p.tolist() for p in model.train_network.get_parameters()]


def at_step(number, action):
    def listen(run):
        if run.original_args().cur_step_num == number:
            action()

    return train.LambdaCallback(on_train_step_begin=listen)


def test_a_backup_outlives_a_failure_and_not_a_finished_run(tmp_path):
    (whole, rows), (failed, _), (resumed, _) = (model_and_rows() for _ in range(3))
    whole.train(2, rows)
    with pytest.raises(ZeroDivisionError):
        failed.train(2, rows, [train.BackupAndRestore(tmp_path), at_step(6, lambda: 1 / 0)])
    resumed.train(1, rows, train.BackupAndRestore(tmp_path))
    assert weights(resumed) == weights(whole)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("by_signal", [True, False])
def test_a_request_saves_and_stops_after_the_step(tmp_path, by_signal):
    def ask():
        if by_signal:
            os.kill(os.getpid(), signal.SIGUSR1)
        else:
            (tmp_path / "exit.json").write_text('{"GracefulExit": 1}')

    (model, rows), (two_steps, _) = model_and_rows(), model_and_rows()
    settings = (True, False, "net", tmp_path, tmp_path / "exit.json", signal.SIGUSR1)
    model.train(3, rows, [train.OnRequestExit(*settings), at_step(2, ask)])
    two_steps.train(1, rows.take(2))
    saved = ms.load_checkpoint(tmp_path / "rank_0/net_train.ckpt")
    assert [p.tolist() for p in saved.values()] == weights(model) == weights(two_steps)
    assert signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL


def test_flops_are_those_that_mindspore_documents(capsys):
    model, rows = model_and_rows()
    model.train(1, rows, train.FlopsUtilizationCollector(4, computility=10e6))
    first, second, *_ = capsys.readouterr().out.splitlines()
    assert first.startswith("Full model flops is 6400, Full hardware flops is 6400, Shard")
    assert second.startswith("Train per step time") and "mfu:" in second


def test_the_manager_removes_only_its_own_oldest(tmp_path):
    names = ["a-2_1.ckpt", "a-1_1.ckpt", "a-1_1_breakpoint.ckpt", "a_1-1_1.ckpt"]
    for age, name in enumerate(names):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (9 - age, 9 - age))
    manager = CheckpointManager()
    manager.update_ckpoint_filelist(str(tmp_path), "a")
    manager.remove_oldest_ckpoint_file()
    assert (manager.ckpoint_num, set(names) - set(os.listdir(tmp_path))) == (1, {"a-1_1.ckpt"})


def test_a_schedule_records_only_its_active_steps(tmp_path):
    schedule = profiler.schedule(wait=1, warmup=1, active=2, repeat=1, skip_first=1)
    handler = profiler.tensorboard_trace_handler(tmp_path)
    with profiler.profile(schedule=schedule, on_trace_ready=handler) as run:
        run.add_metadata("note", "mine")
        for step in range(8):
            number = profiler.mstx.range_start(f"my step {step}")
            f32([1]).tanh()
            profiler.mstx.range_end(number)
            run.step()
    [trace] = [json.loads(path.read_text()) for path in tmp_path.rglob("*_trace.json")]
    names = {event.get("name", "") for event in trace["traceEvents"]}
    assert {name for name in names if "my step" in name} == {"my step 3", "my step 4"}
    assert trace["note"] == "mine"
    assert json.loads(run.op_analyse("Tanh"))["Tanh"][0]["op_occurrences"] == 2
