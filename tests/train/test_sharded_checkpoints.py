"""Checkpoints with a file for each rank. Real MindSpore cut the recorded ones."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import ms2torch as ms
from ms2torch.commands.cli import app
from ms2torch.formats.sharded import messages, strategies
from tests.recorded import sharded
from tests.recorded.sharded import STRATEGIES, WHOLE


@pytest.fixture(autouse=True)
def answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    zipfile.ZipFile(sharded.FILE).extractall()
    return json.loads(Path("answers.json").read_text())


def described(arrays):
    return {name: (array.dtype, array.tolist()) for name, array in arrays.items()}


def read(path):
    loaded = ms.load_checkpoint(path, format=Path(path).suffix[1:])
    return described({name: value.asnumpy() for name, value in loaded.items()})


def ranks_in(folder):
    return {path.parent.name: read(path) for path in Path(folder).glob("rank_*/*")}


def rewrite(path, **changes):
    values = ms.load_checkpoint(path) | changes
    ms.save_checkpoint({name: x for name, x in values.items() if x is not None}, path)


def convert(words):
    result = CliRunner().invoke(app, ["convert", *words.split()], catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


@pytest.mark.parametrize("source", STRATEGIES)
def test_slices_merge_and_are_cut_as_mindspore_cuts_them(source):
    ms.transform_checkpoints(source, "merged", "net", f"{source}.ckpt")
    assert read("merged/rank_0/net0.ckpt") == described(WHOLE)
    for goal in STRATEGIES:
        ms.transform_checkpoints(source, f"to_{goal}", "net", f"{source}.ckpt", f"{goal}.ckpt")
        assert ranks_in(f"to_{goal}") == ranks_in(goal)


@pytest.mark.parametrize("source", STRATEGIES)
def test_one_rank_is_made_from_the_files_that_it_needs(source, answers):
    both = (f"{source}.ckpt", "rows.ckpt")
    needed = ms.rank_list_for_transform(1, *both)
    assert len(needed) <= len(answers[source]["needs"])
    for ranks in (needed, answers[source]["needs"]):
        files = {rank: f"{source}/rank_{rank}/net{rank}.ckpt" for rank in ranks}
        ms.transform_checkpoint_by_rank(1, files, "one.ckpt", *both)
        assert read("one.ckpt") == read("rows/rank_1/net1.ckpt")
    if twins := answers[source].get("twins"):
        found = ms.train._utils.get_parameter_redundancy(both[0], 0)
        assert json.loads(json.dumps(found)) == {name: sorted(x) for name, x in twins.items()}


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("suffix", [".ckpt", ".json"])
def test_a_strategy_is_written_as_it_was_read(name, suffix):
    wanted = strategies.read(Path(f"{name}.ckpt"))
    strategies.write(path := Path(f"again{suffix}"), strategies.message_of(wanted))
    assert strategies.read(path) == wanted


@pytest.mark.parametrize("name", sharded.UNEVEN)
def test_uneven_slices_and_fields(name, answers):
    assert sharded.merged_unevenly(ms, name) == answers[name]
    ms.save_checkpoint({"a": ms.Tensor(answers[name], ms.float32)}, "whole/rank_0/net.ckpt")
    ms.transform_checkpoints("whole", "cut", "net", None, f"{name}.ckpt")
    rows = [row for rank in (0, 1) for row in read(f"cut/rank_{rank}/net{rank}.ckpt")["a"][1]]
    assert rows == WHOLE["a"][:4].tolist()


def test_unified_files_are_mindspores_and_are_cut_again():
    ms.unified_safetensors("grid_safetensors", "grid.ckpt", "ours")
    for path in Path("unified").iterdir():
        load = (lambda p: json.loads(p.read_text())) if path.suffix == ".json" else read
        assert load(Path("ours", path.name)) == load(path)
    folders = {"unified_safetensors_dir": "unified", "dst_safetensors_dir": "cut"}
    ms.load_distributed_checkpoint(None, None, "stages.ckpt", format="safetensors", **folders)
    assert ranks_in("cut") == ranks_in("stages")
    ms.unified_safetensors("grid", "grid.ckpt", "some", choice_func=lambda x: x == "a" and "z")
    assert read("some/part0.safetensors").keys() == {"z"}


def test_a_network_is_given_whole_weights():
    net = ms.nn.Cell()
    net.a = ms.Parameter(np.zeros((16, 4), np.float32), "a")
    files = sorted(map(str, Path("optimizer").glob("*/*")))
    ms.load_distributed_checkpoint(net, files, None, "optimizer.ckpt")
    assert net.a.tolist() == WHOLE["a"].tolist()
    with pytest.raises(ValueError, match="has 4 ranks, not 3"):
        ms.load_distributed_checkpoint(net, files[:3], None, "optimizer.ckpt")


def test_convert_finds_the_strategies_of_a_pipeline():
    Path("strategy").mkdir()
    for stage in (0, 1):
        own = {k[2:]: v for k, v in STRATEGIES["stages"][1].items() if k[0] == str(stage)}
        sharded.write_strategy(messages, path := Path(f"strategy/rank{stage}.ckpt"), [2], own)
        message = strategies.parsed(path)
        message.parallel_strategy_item.add(node_name="n", parallel_strategys={"stage": stage})
        strategies.write(path, message)
    for words in (
        "stages a.safetensors",
        "unified a.safetensors",
        "cube a.ckpt --strategy cube.ckpt",
    ):
        assert convert(words)[0] == 0
        assert read(words.split()[1]) == described(WHOLE)
    ms.merge_pipeline_strategys("strategy", "all.json")
    assert ms.build_searched_strategy("all.json").keys() == STRATEGIES["stages"][1].keys()


def test_state_is_cut_like_its_weight_and_a_copy_stands_for_a_missing_one():
    for rank in range(8):
        path = f"cube/rank_{rank}/net{rank}.ckpt"
        state = {"adam_m.a": ms.load_checkpoint(path)["a"]}
        rewrite(path, **state, **({"b": None} if rank < 4 else {}))
    shutil.rmtree("cube/rank_0")
    assert convert("cube a.ckpt --strategy cube.ckpt")[0] == 0
    assert read("a.ckpt") == described(WHOLE | {"adam_m.a": WHOLE["a"]})


def step_behind():
    for rank in range(4):
        Path(f"grid/rank_{rank}/net{rank}.ckpt").rename(f"grid/rank_{rank}/net-1_9.ckpt")
        if rank != 2:
            shutil.copy(f"grid/rank_{rank}/net-1_9.ckpt", f"grid/rank_{rank}/net-1_10.ckpt")


SECOND = "grid/rank_2/net2.ckpt"
FAULTS = {
    "the checkpoint of rank 2 is missing": lambda: shutil.rmtree("grid/rank_2"),
    "rank 2's file": lambda: rewrite(SECOND, a=None),
    "rank 2 does not match rank 0: its 'a'": lambda: rewrite(SECOND, a=ms.ops.ones((4, 2))),
    "global_step is [8], not [7]": lambda: rewrite(SECOND, global_step=ms.Tensor([8])),
    "rank 2 does not match rank 0: the step": step_behind,
    "net2.ckpt' cannot be read": lambda: Path(SECOND).write_bytes(Path(SECOND).read_bytes()[:-3]),
    "Leave one checkpoint": lambda: shutil.copy(SECOND, "grid/rank_2/other.ckpt"),
    "the strategy is for 2 ranks": lambda: shutil.copy("rows.ckpt", "grid.ckpt"),
    "is not a strategy file": lambda: shutil.copy(SECOND, "grid.ckpt"),
    "its 'b' differs": lambda: sharded.write_strategy(
        messages, "grid.ckpt", [2, 2], {"a": ([1, 0],), "bias": ([0],)}
    ),
    "does not fit the grid": lambda: sharded.write_strategy(
        messages, "grid.ckpt", [2, 2], {"a": ([2, 0],)}
    ),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_named_and_nothing_is_written(words):
    FAULTS[words]()
    status, output = convert("grid a.safetensors --strategy grid.ckpt")
    assert status == 2 and words in output and not Path("a.safetensors").exists(), output


def test_the_step_that_every_rank_saved_can_be_chosen():
    step_behind()
    [step] = {path.stem.rpartition("-")[2] for path in Path("grid/rank_2").glob("*-*.ckpt")}
    assert convert(f"grid a.safetensors --strategy grid.ckpt --step {step}")[0] == 0


def test_no_input_is_overwritten_and_a_size_must_divide():
    with pytest.raises(ValueError, match="would be overwritten"):
        ms.transform_checkpoints("grid", "grid", "net", "grid.ckpt", "rows.ckpt")
    sharded.write_strategy(messages, "thirds.ckpt", [3], {"a": ([0, -1],)})
    with pytest.raises(ValueError, match=r"'a' does not fit .* into 3 parts"):
        ms.transform_checkpoints("grid", "cut", "net", "grid.ckpt", "thirds.ckpt")
    with pytest.raises(ValueError, match="pass a strategy"):
        ms.transform_checkpoints("grid", "cut", "net")
    assert not Path("cut").exists()
