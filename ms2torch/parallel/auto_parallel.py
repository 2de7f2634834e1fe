"""`AutoParallel`, the newer way to choose an automatic parallel mode."""

from typing import Any, Literal

from ms2torch.capture import jit
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.hardware.launching import process_count, switches
from ms2torch.core.parallel import _is_in_auto_parallel_mode, set_auto_parallel_context
from ops_map.signatures import PositiveInt

__all__ = ["AutoParallel"]

_Search = Literal["semi_auto", "sharding_propagation", "recursive_programming"]


def _choose(**settings: object) -> None:
    if process_count() > 1:
        set_auto_parallel_context(**settings)


class AutoParallel(Cell):
    """Runs its network as a graph. With several processes it sets the parallel context, for the
    calls that it is part of."""

    _is_auto_parallel = True

    def __init__(self, network: Any, parallel_mode: str = "semi_auto") -> None:
        super().__init__(auto_prefix=False)
        self.network = network
        self._parallel_mode = argument(self, "parallel_mode", parallel_mode, _Search)
        self._stages = 1
        is_searched = parallel_mode == "recursive_programming"
        if not _is_in_auto_parallel_mode():
            _choose(auto_parallel_new_interface=True)
        _choose(parallel_mode="auto_parallel" if is_searched else "semi_auto_parallel")

    @jit
    def construct(self, *args: object, **kwargs: object) -> Any:
        if switches.sharding is not None:
            switches.sharding.Step.is_asked_for = True
        return self.network(*args, **kwargs)

    def pipeline(
        self,
        stages: int = 1,
        output_broadcast: bool = False,
        interleave: bool = False,
        scheduler: str = "1f1b",
    ) -> None:
        self._stages = argument(self, "stages", stages, PositiveInt)
        _choose(pipeline_stages=stages)

    def get_pipeline_stages(self) -> int:
        return self._stages

    def hsdp(
        self, shard_size: int = -1, threshold: int = 64, optimizer_level: str = "level1"
    ) -> None:
        argument(self, "optimizer_level", optimizer_level, Literal["level1", "level2", "level3"])
        sizes = {"optimizer_weight_shard_size": argument(self, "shard_size", shard_size, int)}
        _choose(enable_parallel_optimizer=True, parallel_optimizer_threshold=threshold, **sizes)

    def dataset_strategy(self, config: str | tuple[Any, ...]) -> None:
        if isinstance(argument(self, "config", config, str | tuple | list), str):
            argument(self, "config", config, Literal["full_batch", "data_parallel"])
        _choose(dataset_strategy=config if isinstance(config, str) else tuple(config))

    def comm_fusion(self, config: dict[str, Any] | None) -> None:
        argument(self, "config", config, dict | None)

    def _take_file(self, file_path: str) -> None:
        argument(self, "file_path", file_path, str)

    def save_param_strategy_file(self, file_path: str) -> None:
        _choose(strategy_ckpt_save_file=argument(self, "file_path", file_path, str))

    load_param_strategy_file = set_group_ckpt_save_file = _take_file
    load_operator_strategy_file = save_operator_strategy_file = _take_file
    dump_local_norm = transformer_opt = _take_file

    def _switch(self) -> None:
        pass

    no_init_parameters_in_compile = disable_strategy_file_only_for_trainable_params = _switch
    enable_fp32_communication = disable_gradient_fp32_sync = enable_gradients_mean = _switch
    print_local_norm = enable_device_local_norm = disable_loss_repeated_mean = _switch
