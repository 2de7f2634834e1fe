"""Run this with real MindSpore to write sharded.zip again: how it cuts and merges checkpoints."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

FILE = Path(__file__).with_name("sharded.zip")
#: For each strategy, its grid and for each weight a tensor map, the optimizer's step and size, and
#: the pipeline stages that hold it.
STRATEGIES = {
    "rows": ([2], {"a": ([0, -1],), "b": ([-1, 0],), "bias": ([-1],)}),
    "grid": ([2, 2], {"a": ([1, 0],), "b": ([0, 1],), "bias": ([0],)}),
    "cube": ([2, 2, 2], {"a": ([0, 2],), "b": ([1, -1],), "bias": ([2],)}),
    "optimizer": ([2, 2], {"a": ([0, -1], 2, -1), "b": ([-1, 0], 2, 2), "bias": ([-1], 1, 4)}),
    "groups": ([4, 2], {"a": ([0, -1], 2, 2), "b": ([-1, 0], 2, 2), "bias": ([-1], 1, 2)}),
    "inner": ([2, 4], {"a": ([1, -1], 1, 2), "b": ([-1, 1], 1, -1), "bias": ([1],)}),
    "nested": ([2, 2, 2], {"a": ([[0, 2], [1]],), "b": ([[-1], [2, 1]],), "bias": ([-1],)}),
    "stages": ([2], {"0-a": ([0, -1],), "1-a": ([-1, 0],), "1-b": ([-1, 0],), "0-bias": ([0],)}),
}
WHOLE = {
    "a": np.arange(64, dtype=np.float32).reshape(16, 4),
    "b": -np.arange(32, dtype=np.float16).reshape(4, 8),
    "bias": np.arange(8, dtype=np.int32),
    "global_step": np.array([7], np.int32),
}
UNEVEN = {"splits": ([3, 1], 0), "fields": ([], 2)}


def write_strategy(messages, path, matrix, weights, splits=(), fields=0):
    strategy = messages.ParallelStrategyMap(current_stage=0)
    for name, (axes, *optimizer) in weights.items():
        step, size = optimizer or (0, 0)
        layout = {
            "dev_matrix": [{"dim": matrix}],
            "tensor_map": [{"dim": x} for x in (axes if isinstance(axes[0], list) else [axes])],
            "param_split_shape": [{"dim": splits}],
            "field": fields,
            "opt_weight_shard_step": step,
            "opt_weight_shard_size": size,
        }
        strategy.parallel_layout_item.add(param_name=name, parallel_layouts=layout)
    Path(path).write_bytes(strategy.SerializeToString())


def merged_unevenly(ms, name):
    splits, _ = UNEVEN[name]
    parts = np.split(WHOLE["a"][:4], splits[:1] or 2)
    slices = [ms.Parameter(ms.Tensor(part), "a") for part in parts]
    strategy = ms.build_searched_strategy(f"{name}.ckpt")
    return ms.merge_sliced_parameter(slices, strategy).asnumpy().tolist()


def record():
    import mindspore as ms
    from mindspore.train import _utils, node_strategy_pb2

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.makedirs("whole/rank_0")
        entries = [{"name": name, "data": ms.Tensor(array)} for name, array in WHOLE.items()]
        ms.save_checkpoint(entries, "whole/rank_0/net.ckpt")
        answers = {}
        for name, (matrix, weights) in STRATEGIES.items():
            write_strategy(node_strategy_pb2, file := f"{name}.ckpt", matrix, weights)
            ms.transform_checkpoints("whole", name, "net", None, file)
            answers[name] = {"needs": ms.rank_list_for_transform(1, file, "rows.ckpt")}
            if name in ("grid", "cube", "groups"):
                answers[name]["twins"] = _utils.get_parameter_redundancy(file, 0)
        ms.ckpt_to_safetensors("grid", "grid_safetensors", processes_num=1)
        ms.unified_safetensors("grid_safetensors", "grid.ckpt", "unified", max_process_num=1)
        for name, settings in UNEVEN.items():
            write_strategy(node_strategy_pb2, f"{name}.ckpt", [2], {"a": ([0, -1],)}, *settings)
            answers[name] = merged_unevenly(ms, name)
        Path("answers.json").write_text(json.dumps(answers, default=int))
        shutil.make_archive(str(FILE.with_suffix("")), "zip")


if __name__ == "__main__":
    record()
