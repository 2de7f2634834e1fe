"""Into how many parts a transformer is to be cut."""

from dataclasses import dataclass

from ms2torch.core.arguments import argument
from ops_map.signatures import PositiveInt

__all__ = [
    "EmbeddingOpParallelConfig",
    "MoEConfig",
    "MoEParallelConfig",
    "OpParallelConfig",
    "TransformerOpParallelConfig",
    "TransformerRecomputeConfig",
]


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
class EmbeddingOpParallelConfig(OpParallelConfig):
    vocab_emb_dp: bool = True

    @property
    def dp_mp_config(self) -> OpParallelConfig:
        return OpParallelConfig(self.data_parallel, self.model_parallel)


@dataclass(eq=False)
class TransformerRecomputeConfig:
    """All but the first choose which messages are repeated, and change no result."""

    recompute: bool = False
    parallel_optimizer_comm_recompute: bool = False
    mp_comm_recompute: bool = True
    recompute_slice_activation: bool = False


@dataclass(eq=False)
class MoEParallelConfig(OpParallelConfig):
    expert_parallel: int = 1


@dataclass(eq=False)
class TransformerOpParallelConfig(MoEParallelConfig):
    pipeline_stage: int = 1
    pipeline_segment: int = 1
    micro_batch_num: int = 1
    recompute: bool | TransformerRecomputeConfig = False
    optimizer_shard: bool = False
    gradient_aggregation_group: int = 4
    vocab_emb_dp: bool = True

    @property
    def embedding_dp_mp_config(self) -> EmbeddingOpParallelConfig:
        config = EmbeddingOpParallelConfig(self.data_parallel, self.model_parallel)
        config.vocab_emb_dp = self.vocab_emb_dp
        return config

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
default_embedding_parallel_config = EmbeddingOpParallelConfig()
default_moeparallel_config = MoEParallelConfig()
default_transformer_config = TransformerOpParallelConfig()
