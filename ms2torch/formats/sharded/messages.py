"""The protobuf messages of a strategy file."""

from typing import Any

from google.protobuf.message import DecodeError as DecodeError

from ms2torch.formats.schemas import classes_of

__all__ = ["ParallelGroupMap", "ParallelLayouts", "ParallelStrategyMap"]

_MESSAGES = classes_of(
    {
        "ParallelStrategyMap": "1 current_stage uint32, 2 parallel_strategy_item StrategyItem*, "
        "3 parallel_layout_item LayoutItem*",
        "StrategyItem": "1 node_name string, 2 parallel_strategys Strategies",
        "Strategies": "1 stage uint32, 2 parallel_strategy Counts*",
        "LayoutItem": "1 param_name string, 2 parallel_layouts ParallelLayouts",
        "ParallelLayouts": "1 dev_matrix Counts*, 2 tensor_map Axes*, 3 param_split_shape Sizes*, "
        "4 indices_offset Sizes*, 5 field int32, 6 opt_weight_shard_step int32, "
        "7 opt_weight_shard_size int32",
        "ParallelGroupMap": "1 parallel_group_item Group*, 2 ckpt_restore_rank_list Counts",
        "Group": "1 group_name string, 2 parallel_group_ranks Counts",
        "Counts": "1 dim uint32*",
        "Axes": "1 dim int32*",
        "Sizes": "1 dim int64*",
    }
)
ParallelStrategyMap: Any = _MESSAGES["ParallelStrategyMap"]
ParallelLayouts: Any = _MESSAGES["ParallelLayouts"]
ParallelGroupMap: Any = _MESSAGES["ParallelGroupMap"]
