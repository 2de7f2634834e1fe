"""Strategy files, as protobuf or JSON. In a merged one a name starts with its stage: `1-weight`."""

import dataclasses
import importlib
import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ms2torch.formats.files import Damaged, replacing, unreadable
from ms2torch.formats.sharded.slicings import Slicing

Strategy = dict[str, Slicing]
_LISTS = ("dev_matrix", "tensor_map", "param_split_shape", "indices_offset")
_NUMBERS = ("field", "opt_weight_shard_step", "opt_weight_shard_size")
_LARGEST = 256 << 20


def _messages() -> Any:
    """protobuf is slow to import, so it waits for the first strategy."""
    return importlib.import_module("ms2torch.formats.sharded.messages")


def _from_json(content: Any) -> Any:
    message = _messages().ParallelStrategyMap(current_stage=content.get("current_stage", 0))
    for name, item in (content.get("parallel_strategy_item") or {}).items():
        cuts = [{"dim": counts} for counts in item.get("parallel_strategy") or ()]
        own = {"stage": item.get("stage", 0), "parallel_strategy": cuts}
        message.parallel_strategy_item.add(node_name=name, parallel_strategys=own)
    for name, item in (content.get("parallel_layout_item") or {}).items():
        layout = {key: item.get(key, 0) for key in _NUMBERS}
        for key in _LISTS:
            given: list[Any] = item.get(key, [])
            is_nested = any(isinstance(x, list) for x in given)
            rows = (
                [x if isinstance(x, list) else [x] for x in [*given, list[int]()]]
                if is_nested
                else [given]
            )
            layout[key] = [{"dim": row} for row in rows]
        message.parallel_layout_item.add(param_name=name, parallel_layouts=layout)
    return message


def _as_json(message: Any) -> dict[str, Any]:
    def listed(rows: Any) -> list[Any]:
        full = [list(row.dim) for row in rows if row.dim]
        return full if len(rows) > 1 else next(iter(full), [])

    operators = {
        item.node_name: {
            "stage": item.parallel_strategys.stage,
            "parallel_strategy": [list(x.dim) for x in item.parallel_strategys.parallel_strategy],
        }
        for item in message.parallel_strategy_item
    }
    layouts = {
        name: {key: getattr(own, key) for key in _NUMBERS}
        | {key: listed(getattr(own, key)) for key in _LISTS}
        for name, own in layouts_in(message).items()
    }
    return {
        "current_stage": message.current_stage,
        "parallel_strategy_item": operators,
        "parallel_layout_item": layouts,
    }


def parsed(path: Path, kind: str = "ParallelStrategyMap") -> Any:
    if not path.is_file():
        raise ValueError(f"the strategy file '{path}' does not exist.")
    try:
        if not 0 < path.stat().st_size < _LARGEST:
            raise Damaged(f"it has {path.stat().st_size} bytes")
        data = path.read_bytes()
        message = (
            _from_json(json.loads(data))
            if path.suffix.lower() == ".json"
            else getattr(_messages(), kind).FromString(data)
        )
        if not message.ListFields():
            raise Damaged("it holds no strategy")
        if kind == "ParallelStrategyMap":
            slicings_of(layouts_in(message))
    except (
        _messages().DecodeError,
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        if path.suffix.lower() == ".json":
            raise ValueError(f"'{path}' cannot be read as a strategy file: {error}.") from None
        raise unreadable(path, "a strategy file", error) from None
    return message


def stage_of(message: Any) -> int:
    return next((item.parallel_strategys.stage for item in message.parallel_strategy_item), 0)


def merged(paths: Iterable[Path]) -> Any:
    """One strategy from those of a pipeline's ranks."""
    whole = _messages().ParallelStrategyMap(current_stage=1)
    stages: dict[int, tuple[Path, Any]] = {}
    for path in paths:
        message = parsed(path)
        first, known = stages.setdefault(stage_of(message), (path, message))
        if layouts_in(known) != layouts_in(message):
            raise ValueError(f"'{first}' and '{path}' are different strategies for one stage.")
    for stage, (_, message) in sorted(stages.items()):
        whole.parallel_strategy_item.extend(message.parallel_strategy_item)
        for name, layout in layouts_in(message).items():
            name = name if re.match(r"\d+-", name) else f"{stage}-{name}"
            whole.parallel_layout_item.add(param_name=name, parallel_layouts=layout)
    return whole


def write(path: Path, message: Any) -> None:
    is_json = path.suffix.lower() == ".json"
    data = json.dumps(_as_json(message)).encode() if is_json else message.SerializeToString()
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(data)


def layouts_in(message: Any) -> dict[str, Any]:
    return {item.param_name: item.parallel_layouts for item in message.parallel_layout_item}


def _slicing(layout: Any) -> Slicing:
    """Several tensor maps are one for each axis, which several of the grid's axes may cut."""
    maps = [list(own.dim) for own in layout.tensor_map]
    axes = list(filter(None, maps)) if len(maps) > 1 else [[x] for own in maps for x in own]
    slicing = Slicing(
        tuple(size for own in layout.dev_matrix[:1] for size in own.dim),
        tuple(tuple(axis for axis in own if axis != -1) for own in axes),
        splits=tuple(size for own in layout.param_split_shape[:1] for size in own.dim),
        fields=layout.field,
    )
    size = layout.opt_weight_shard_size if layout.opt_weight_shard_step else 0
    return dataclasses.replace(slicing, optimizer_size=slicing.copies if size == -1 else size or 1)


def slicings_of(layouts: Mapping[str, Any]) -> Strategy:
    by_stage: dict[str, dict[int, Slicing]] = {}
    for key, layout in layouts.items():
        stage, name = re.fullmatch(r"(?s)(?:(\d{1,4})-)?(.*)", key).groups()  # type: ignore[union-attr]
        try:
            by_stage.setdefault(name, {})[int(stage or 0)] = _slicing(layout)
        except ValueError as error:
            raise Damaged(f"for {name!r}, {error}") from None
    if len(sizes := {own.devices for each in by_stage.values() for own in each.values()}) > 1:
        raise Damaged(f"its Parameters are cut for different numbers of devices, {sorted(sizes)}")
    return {name: _across(each) for name, each in by_stage.items()}


def _across(stages: dict[int, Slicing]) -> Slicing:
    first = stages[min(stages)]
    others = {stage: own for stage, own in stages.items() if own != first}
    same = frozenset(stages.keys() - others.keys())
    return dataclasses.replace(first, stages=same, elsewhere=_across(others) if others else None)


def _layout_of(slicing: Slicing) -> Any:
    maps = [list(axes) or [-1] for axes in slicing.tensor_map]
    is_nested, size = any(len(axes) > 1 for axes in maps), slicing.optimizer_size
    used = {axis for axes in slicing.tensor_map for axis in axes}
    sizes = slicing.matrix[::-1]
    free = next((i for i, count in enumerate(sizes) if count > 1 and i not in used), 0)
    return _messages().ParallelLayouts(
        dev_matrix=[{"dim": slicing.matrix}],
        tensor_map=[{"dim": x} for x in ([*maps, []] if is_nested else [[x for [x] in maps]])],
        param_split_shape=[{"dim": slicing.splits}],
        indices_offset=[{}],
        field=slicing.fields,
        opt_weight_shard_step=math.prod(sizes[:free]) * (size > 1),
        opt_weight_shard_size=size * (size > 1),
    )


def message_of(strategy: Strategy) -> Any:
    """With several stages, it is a merged one."""
    is_merged = any(own.last_stage for own in strategy.values())
    items = [
        {"param_name": f"{stage}-" * is_merged + name, "parallel_layouts": _layout_of(own)}
        for name, own in strategy.items()
        for stage in sorted(own.stages)
    ]
    return _messages().ParallelStrategyMap(current_stage=int(is_merged), parallel_layout_item=items)


def read(source: Path) -> Strategy:
    """A file, or a folder that has one for each rank of a pipeline."""
    if not source.is_dir():
        return slicings_of(layouts_in(parsed(source)))
    return slicings_of(layouts_in(merged(files_in(source))))


def files_in(folder: Path) -> list[Path]:
    found = sorted(path for path in folder.glob("*") if path.suffix in (".ckpt", ".json"))
    if not found:
        raise ValueError(f"'{folder}' has no strategy file, which ends in .ckpt or .json.")
    return found


def rank_count(strategy: Strategy) -> int:
    return max((own.devices * (own.last_stage + 1) for own in strategy.values()), default=1)
