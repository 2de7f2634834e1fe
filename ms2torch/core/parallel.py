"""The settings of `set_auto_parallel_context`, and `shard`."""

import functools
from typing import Any, Literal, TypeVar

import torch.distributed as dist

from ms2torch.core import context, notices
from ms2torch.core.arguments import argument, expect_harmless
from ms2torch.core.errors import located, unsupported
from ms2torch.core.hardware.launching import process_count, switches
from ms2torch.core.layouts import Layout
from ops_map.signatures import NonNegativeInt, PositiveInt

__all__ = [
    "Layout", "ParallelMode", "get_algo_parameters", "get_auto_parallel_context", "get_ps_context",
    "parameter_broadcast", "reset_algo_parameters", "reset_auto_parallel_context",
    "reset_ps_context", "reshard", "set_algo_parameters", "set_auto_parallel_context",
    "set_op_strategy_config", "set_ps_context", "shard", "sync_pipeline_shared_parameters",
]  # fmt: skip

Kept = TypeVar("Kept")


class ParallelMode:
    STAND_ALONE = "stand_alone"
    DATA_PARALLEL = "data_parallel"
    HYBRID_PARALLEL = "hybrid_parallel"
    SEMI_AUTO_PARALLEL = "semi_auto_parallel"
    AUTO_PARALLEL = "auto_parallel"
    MODE_LIST = [STAND_ALONE, DATA_PARALLEL, HYBRID_PARALLEL, SEMI_AUTO_PARALLEL, AUTO_PARALLEL]  # noqa: RUF012


def _each(hint: object, default: object, names: str) -> dict[str, tuple[Any, Any]]:
    return dict.fromkeys(names.split(), (hint, default))


_SETTINGS = {
    "parallel_mode": (Literal[tuple(ParallelMode.MODE_LIST)], ParallelMode.STAND_ALONE),
    "global_rank": (NonNegativeInt, 0),
    "dataset_strategy": (str | tuple, "data_parallel"),
    **_each(PositiveInt, 1, "device_num pipeline_stages"),
    **_each(bool, False, "gradients_mean parameter_broadcast full_batch"),
    # These choose how weights are sharded or messages batched, and change no result.
    **_each(PositiveInt, 1, "pipeline_segments grad_accumulation_step"),
    **_each(bool, True, "gradient_fp32_sync loss_repeated_mean enable_all_reduce_fusion"),
    **_each(
        bool,
        False,
        "enable_parallel_optimizer enable_alltoall sharding_propagation force_fp32_communication "
        "optimizer_weight_shard_aggregated_save auto_pipeline pipeline_result_broadcast",
    ),
    **_each(str, "recursive_programming", "search_mode auto_parallel_search_mode"),
    **_each(str, "", "strategy_ckpt_load_file strategy_ckpt_save_file group_ckpt_save_file"),
    **_each(dict, {}, "parallel_optimizer_config pipeline_config strategy_ckpt_config comm_fusion"),
    **_each(
        list,
        [],
        "all_reduce_fusion_config all_reduce_fusion_split_indices all_reduce_fusion_split_sizes",
    ),
    **_each(bool, False, "pipeline_interleave auto_parallel_new_interface enable_fold_pipeline"),
    **_each(bool, False, "dump_local_norm dump_device_local_norm grad_accumulation_shard"),
    **_each(bool, True, "init_param_in_compile enable_all_gather_fusion"),
    "dump_local_norm_path": (str, ""),
    "pipeline_scheduler": (str, "1f1b"),
    "parallel_optimizer_threshold": (NonNegativeInt, 64),
    "communi_parallel_mode": (str, "all_group_parallel"),
    "optimizer_weight_shard_size": (int, -1),
}
_OLD_NAMES = {"mirror_mean": "gradients_mean", "cast_before_mirror": "gradient_fp32_sync"}
_AUTOMATIC = (ParallelMode.SEMI_AUTO_PARALLEL, ParallelMode.AUTO_PARALLEL)


def _known(name: str) -> str:
    name = _OLD_NAMES.get(name, name)
    if name not in _SETTINGS:
        raise unsupported(ValueError, "auto_parallel_context", name, _SETTINGS)
    return name


def _choose(settings: dict[str, Any]) -> None:
    context.restore(context.snapshot() | {"auto_parallel": settings})


def set_auto_parallel_context(**kwargs: object) -> None:
    owner = "set_auto_parallel_context"
    new = {
        _known(name): argument(owner, name, value, _SETTINGS[_known(name)][0])
        for name, value in kwargs.items()
    }
    settings = context.parallel_settings() | new
    _choose(settings)
    wanted = max(settings.get("device_num", 1), settings.get("pipeline_stages", 1))
    is_new = new.keys() & {"parallel_mode", "pipeline_stages"}
    if is_new and settings.get("parallel_mode") in _AUTOMATIC and wanted > process_count():
        notices.substitute(
            f"{settings['parallel_mode']} shards the network over {wanted} devices",
            f"it ran on {process_count()}",
            "Start more with: ms2torch run --nproc N",
        )


def get_auto_parallel_context(attr_key: str) -> Any:
    if attr_key == "full_batch_is_set":
        return "full_batch" in context.parallel_settings()
    name, settings = _known(attr_key), context.parallel_settings()
    if name not in settings and dist.is_initialized():
        settings = {"device_num": dist.get_world_size(), "global_rank": dist.get_rank()}
    return settings.get(name, _SETTINGS[name][1])


def reset_auto_parallel_context() -> None:
    _choose({})


class _Accessors:
    """`get_x()`, `get_x_is_set()` and `set_x(value)` for each setting x."""

    reset = staticmethod(reset_auto_parallel_context)

    def __getattr__(self, name: str) -> Any:
        verb, _, key = name.partition("_")
        if key.removesuffix("_is_set") not in _SETTINGS or verb not in ("get", "set"):
            raise unsupported(AttributeError, "auto_parallel_context()", name, _SETTINGS)
        if verb == "set":
            return lambda value, group="": set_auto_parallel_context(**{key: value})
        if key.endswith("_is_set"):
            return lambda: key.removesuffix("_is_set") in context.parallel_settings()
        return lambda group="": get_auto_parallel_context(key)


auto_parallel_context = _Accessors
#: MindSpore's private readers, such as `_get_device_num`, which many programs import.
globals().update(
    {f"_get_{name}": functools.partial(get_auto_parallel_context, name) for name in _SETTINGS}
)


def _is_in_auto_parallel_mode() -> bool:
    return get_auto_parallel_context("parallel_mode") in _AUTOMATIC


def expect_one_process(owner: str) -> None:
    if process_count() > 1:
        raise located(
            NotImplementedError,
            f"{owner} would shard over {process_count()} devices, which is not supported by "
            "ms2torch.\nRun one process, or choose the mode with set_auto_parallel_context.",
        )


def shard(
    fn: Kept,
    in_strategy: object,
    out_strategy: object = None,
    parameter_plan: object = None,
    device: str = "Ascend",
    level: int = 0,
) -> Kept:
    """A Cell is changed, and a function is wrapped."""
    if hasattr(fn, "register_forward_pre_hook"):
        fn.shard(in_strategy, out_strategy, parameter_plan)  # type: ignore[attr-defined]
        return fn
    if process_count() == 1:
        return fn

    @functools.wraps(fn)  # type: ignore[arg-type]
    def sharded(*args: object, **kwargs: object) -> Any:
        return fn(*placed_inputs("shard", args, in_strategy), **kwargs)  # type: ignore[operator]

    return sharded  # type: ignore[return-value]


def placed_inputs(owner: str, args: tuple[Any, ...], strategy: Any) -> tuple[Any, ...]:
    sharding = switches.sharding
    return args if sharding is None else tuple(sharding.place_inputs(owner, args, strategy))


def reshard(tensor: Kept, layout: Layout) -> Kept:
    return switches.sharding.placed("reshard", tensor, layout) if switches.sharding else tensor


def parameter_broadcast(
    net: object, layout: object, cur_rank: int = 0, initial_rank: int = 0
) -> None:
    """Sends the slices that `layout` describes. A network that is not sharded has none."""
    if layout:
        expect_one_process("parameter_broadcast")


def sync_pipeline_shared_parameters(net: object) -> None:
    """The stages that share a Parameter start from the first one's values anyway."""


def set_op_strategy_config(mode: str = "SAVE", path: str = "") -> None:
    argument("set_op_strategy_config", "mode", mode, Literal["SAVE", "LOAD"])
    expect_one_process("set_op_strategy_config")


#: These tune MindSpore's search for a way to shard. ms2torch makes none.
_SEARCH = {
    **dict.fromkeys(("fully_use_devices", "elementwise_op_strategy_follow"), False),
    **dict.fromkeys(("enable_algo_approxi", "tensor_slice_align_enable"), False),
    "algo_approxi_epsilon": 0.1,
    "tensor_slice_align_size": 16,
}


def set_algo_parameters(**kwargs: object) -> None:
    expect_harmless("set_algo_parameters", kwargs, " ".join(_SEARCH))
    for name, value in kwargs.items():
        argument("set_algo_parameters", name, value, type(_SEARCH[name]))
    context.restore(context.snapshot() | {"search": context.snapshot().get("search", {}) | kwargs})


def get_algo_parameters(attr_key: str) -> Any:
    if attr_key not in _SEARCH:
        raise unsupported(ValueError, "algo_parameters", attr_key, _SEARCH)
    return context.snapshot().get("search", {}).get(attr_key, _SEARCH[attr_key])


def reset_algo_parameters() -> None:
    context.restore(context.snapshot() | {"search": {}})


def _set_rp_matmul_mem_coef(coef: float) -> None:
    """Weighs a cost in that search."""


def set_ps_context(enable_ps: bool = False, **settings: object) -> None:
    """The other settings describe the server, and mean nothing without one."""
    if enable_ps or settings.get("enable_fl"):
        raise located(
            NotImplementedError,
            "a parameter server is not supported by ms2torch.\nUse parallel_mode='data_parallel'.",
        )


def get_ps_context(attr_key: str) -> bool:
    if attr_key != "enable_ps":
        raise unsupported(ValueError, "ps_context", attr_key, ["enable_ps"])
    return False


reset_ps_context = set_ps_context
