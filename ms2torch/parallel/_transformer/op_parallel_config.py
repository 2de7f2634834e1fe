"""Into how many parts a transformer is to be cut. Each process runs all of it."""

from dataclasses import dataclass

from ms2torch.core.arguments import argument
from ops_map.signatures import PositiveInt

__all__ = ["MoEConfig", "MoEParallelConfig", "OpParallelConfig", "TransformerOpParallelConfig"]


@dataclass(eq=False)
class OpParallelConfig:
    data_parallel: int = 1
    model_parallel: int = 1

    def __post_init__(self) -> None:
        _check_config(self)

    @property
    def dpmp(self) -> "OpParallelConfig":
        return OpParallelConfig(self.data_parallel, self.model_parallel)

    dp_mp_config = dpmp


@dataclass(eq=False)
class MoEParallelConfig(OpParallelConfig):
    expert_parallel: int = 1


@dataclass(eq=False)
class TransformerOpParallelConfig(MoEParallelConfig):
    pipeline_stage: int = 1
    pipeline_segment: int = 1
    micro_batch_num: int = 1
    recompute: bool = False
    optimizer_shard: bool = False
    gradient_aggregation_group: int = 4
    vocab_emb_dp: bool = True

    @property
    def moe_parallel_config(self) -> MoEParallelConfig:
        return MoEParallelConfig(self.data_parallel, self.model_parallel, self.expert_parallel)


@dataclass(eq=False)
class MoEConfig:
    expert_num: int = 1
    capacity_factor: float = 1.1
    aux_loss_factor: float = 0.05
    num_experts_chosen: int = 1
    expert_group_size: int | None = None
    group_wise_a2a: bool = False
    comp_comm_parallel: bool = False
    comp_comm_parallel_degree: int = 2


def _check_config(config: OpParallelConfig) -> None:
    for name in ("data_parallel", "model_parallel"):
        argument(config, name, getattr(config, name), PositiveInt)


def _check_moe_config(
    moe_config: MoEConfig | None = None, parallel_config: OpParallelConfig | None = None
) -> None:
    argument("the transformer", "moe_config", moe_config, MoEConfig)


default_dpmp_config, default_moe_config = OpParallelConfig(), MoEConfig()
default_moeparallel_config = MoEParallelConfig()
default_transformer_config = TransformerOpParallelConfig()
