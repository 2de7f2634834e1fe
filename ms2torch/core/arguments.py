"""Checking the arguments that layers and settings are made with."""

from typing import Any

from ms2torch.core.errors import located
from ops_map.signatures import converter


def argument(owner: Any, name: str, value: Any, hint: Any) -> Any:
    """`value`, checked and normalised as an `ops_map` attribute annotated with `hint` is."""
    try:
        return converter(hint)(name, value)
    except (TypeError, ValueError) as error:
        title = owner if isinstance(owner, str) else type(owner).__name__
        raise located(type(error), f"{title}: {error}") from None
