"""`mindspore.parallel.strategy`. MindSpore gives None for a network that it has not sharded."""

from ms2torch.core.cell import Cell

__all__ = [
    "clear_strategy_metadata",
    "enable_save_strategy_online",
    "get_current_strategy_metadata",
    "get_strategy_metadata",
]


def get_strategy_metadata(network: Cell, rank_id: int | None = None) -> None:
    return None


def get_current_strategy_metadata(network: Cell) -> None:
    return None


def enable_save_strategy_online() -> None:
    """Asks for the layouts of sharded Parameters to be kept."""


def clear_strategy_metadata() -> None:
    """No layout has been kept."""
