"""Settings that tell MindSpore where and how to run a Cell. None of them changes a result."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ms2torch.core import context, notices
from ms2torch.core.arguments import argument
from ms2torch.core.cells import unset_attributes
from ms2torch.core.errors import located
from ms2torch.core.hardware.launching import switches
from ms2torch.core.parallel import placed_inputs
from ms2torch.core.parameter import Parameter
from ops_map.signatures import NonNegativeInt

if TYPE_CHECKING:
    from ms2torch.core.cell import Cell


class CellSettings:
    _fuse_: str | None = None
    _scope: str | None = None
    _param_prefix = ""
    _bprop_debug = False
    _dynamic_shape_inputs: Any = None
    _jit_config_dict: dict[str, Any] = {}  # noqa: RUF012 (replaced, never written to)
    cell_type: Any = None
    pipeline_segment: int
    parallel_parameter_name_list: Any = ()

    name_cells: Callable[[], OrderedDict[str, Any]]
    cells_and_names: Callable[..., Iterator[tuple[str, Any]]]
    get_parameters: Callable[..., Iterator[Parameter]]
    trainable_params: Callable[..., list[Parameter]]
    add_flags: Callable[..., Any]
    add_flags_recursive: Callable[..., Any]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        unset_attributes.allow(cls)

    @property
    def pipeline_stage(self) -> int:
        if "pipeline_stage" not in vars(self):
            raise AttributeError(f"{type(self).__name__} has been given no pipeline_stage.")
        return vars(self)["pipeline_stage"]

    @pipeline_stage.setter
    def pipeline_stage(self, stage: int) -> None:
        vars(self)["pipeline_stage"] = argument(self, "pipeline_stage", stage, NonNegativeInt)
        for parameter in self.get_parameters():
            parameter.add_pipeline_stage(stage)

    def infer_param_pipeline_stage(self) -> list[Parameter]:
        """All of them, since every rank sees the whole network and holds only its own part."""
        return self.trainable_params()

    def set_jit_config(self, jit_config: context.JitConfig) -> None:
        self._jit_config_dict = jit_config.jit_config_dict
        self._fuse_ = context.fuse_at_level(jit_config.jit_config_dict["jit_level"])

    @property
    def jit_config_dict(self) -> dict[str, Any]:
        return dict(self._jit_config_dict)

    def _get_attr_from_cell(self, network: Cell) -> None:
        """A wrapper takes over its network's settings."""
        if isinstance(network, CellSettings):
            self._jit_config_dict, self._fuse_ = network._jit_config_dict, network._fuse_
            self._amp_level = getattr(network, "_amp_level", "")

    def set_inputs(self, *inputs: object, **kwargs: object) -> None:
        """Only remembered: a size becomes dynamic by itself once it has been seen to change."""
        if inputs and kwargs:
            raise located(ValueError, "set_inputs takes inputs by position or by name, not both.")
        self._dynamic_shape_inputs = kwargs or inputs

    def get_inputs(self) -> Any:
        return self._dynamic_shape_inputs

    @property
    def bprop_debug(self) -> bool:
        """A `bprop` always runs as Python, so there is nothing to switch."""
        return self._bprop_debug

    @bprop_debug.setter
    def bprop_debug(self, value: bool) -> None:
        self._bprop_debug = argument(self, "bprop_debug", value, bool)

    @property
    def param_prefix(self) -> str:
        return self._param_prefix

    def update_cell_prefix(self) -> None:
        for path, cell in self.cells_and_names():
            cell._param_prefix = path

    def update_cell_type(self, cell_type: object) -> None:
        self.cell_type = cell_type

    def get_scope(self) -> str | None:
        return self._scope

    def generate_scope(self, _above: str = "Default") -> None:
        with_class = context.get_context("reserve_class_name_in_scope")
        for name, cell in self.name_cells().items():
            scope = f"{_above}/{name}" + (f"-{type(cell).__name__}" if with_class else "")
            if cell._scope in (None, "recompute_"):
                cell._scope = (cell._scope or "") + scope
            cell.generate_scope(scope)

    def set_boost(self, boost_type: str) -> Any:
        if boost_type != "less_bn":
            raise located(ValueError, f"the only boost algorithm is 'less_bn', not {boost_type!r}.")
        raise located(
            NotImplementedError,
            "the 'less_bn' rewrite is not supported by ms2torch.\n"
            "Leave this call out to keep every BatchNorm, or remove them from the network itself.",
        )

    set_acc = set_boost

    # The rest place work on several devices or servers.

    @property
    def parameter_layout_dict(self) -> dict[str, Any]:
        return vars(self).setdefault("_parameter_layout_dict", {})

    @parameter_layout_dict.setter
    def parameter_layout_dict(self, value: dict[str, Any]) -> None:
        self._parameter_layout_dict = argument(self, "parameter_layout_dict", value, dict)

    def parameters_broadcast_dict(self, recurse: bool = True) -> OrderedDict[str, Any] | None:
        whole = [p for p in self.get_parameters(recurse) if not p.layerwise_parallel]
        return OrderedDict((p.name, p) for p in whole) or None

    def set_broadcast_flag(self, mode: bool = True) -> Any:
        return self.add_flags_recursive(broadcast_flag=mode)

    def set_auto_parallel(self) -> None:
        self.add_flags(auto_parallel=True)

    def set_data_parallel(self) -> None:
        self.add_flags(strategy_gen_mode="data_parallel")

    def set_comm_fusion(self, fusion_type: int, recurse: bool = True) -> Any:
        if argument(self, "fusion_type", fusion_type, int) < 0:
            raise located(ValueError, f"'fusion_type' cannot be negative, as {fusion_type} is.")
        for parameter in self.trainable_params(recurse):
            vars(parameter).update(comm_fusion=fusion_type)
        return self

    def set_param_ps(self, recurse: bool = True, init_in_server: bool = False) -> None:
        _kept_here("a parameter server")

    def set_param_fl(
        self,
        push_to_server: bool = False,
        pull_from_server: bool = False,
        requires_aggr: bool = True,
    ) -> None:
        _kept_here("a federated learning server")

    def shard(
        self,
        in_strategy: Sequence[Any],
        out_strategy: Sequence[Any] | None = None,
        parameter_plan: dict[str, Any] | None = None,
        device: str = "Ascend",
        level: int = 0,
    ) -> Any:
        """The result is cut as its inputs and the operations' own strategies leave it."""
        if switches.sharding is not None:
            own: Any = self
            weights = {p.name: p for p in own.get_parameters()} | dict(own.parameters_and_names())
            for name, strategy in (parameter_plan or {}).items():
                if (weight := weights.get(name.removeprefix("self."))) is None:
                    raise located(ValueError, f"Cell.shard: there is no Parameter {name!r}.")
                switches.sharding.placed("Cell.shard", weight, strategy)
            own.register_forward_pre_hook(functools.partial(_placing, in_strategy))
        return self

    def offload(self, backward_prefetch: str = "Auto") -> None:
        notices.substitute(
            "offloading activations is not supported",
            "kept them on the device",
            "Save memory with Cell.recompute.",
        )


def _placing(strategy: Any, cell: object, args: tuple[Any, ...]) -> tuple[Any, ...]:
    return placed_inputs("Cell.shard", args, strategy)


def _kept_here(feature: str) -> None:
    notices.substitute(
        f"{feature} is not supported",
        "kept the Parameters whole, in this process",
        "Remove the call.",
    )


#: They choose how MindSpore schedules the second call, and change no result.
_RECOMPUTE_TUNING = (
    "use_reentrant", "early_stop", "mp_comm_recompute", "parallel_optimizer_comm_recompute",
    "recompute_slice_activation",
)  # fmt: skip


def check_recompute_options(context_fn: object = None, **options: object) -> None:
    if context_fn is not None:
        raise located(
            NotImplementedError,
            "recompute: 'context_fn' is not supported.\nEnter the context inside the function.",
        )
    for name in options:
        if name not in _RECOMPUTE_TUNING:
            raise located(ValueError, f"recompute has no option {name!r}.")
