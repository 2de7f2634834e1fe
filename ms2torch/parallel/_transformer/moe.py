"""The settings of the transformer's experts."""

from ms2torch.parallel._transformer.op_parallel_config import (
    MoEConfig,
    _check_moe_config,
    default_moe_config,
)

__all__ = ["MoEConfig", "_check_moe_config", "default_moe_config"]
