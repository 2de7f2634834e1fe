"""Checking the arguments that layers and settings are made with."""

from typing import Any

from ms2torch.core.errors import located
from ops_map.signatures import converter


def argument(owner: object, name: str, value: object, hint: object) -> Any:
    """`value`, checked and normalised as an `ops_map` attribute annotated with `hint` is."""
    try:
        return converter(hint)(name, value)
    except (TypeError, ValueError) as error:
        title = owner if isinstance(owner, str) else type(owner).__name__
        raise located(type(error), f"{title}: {error}") from None


def expect_harmless(owner: object, keywords: dict[str, Any], harmless: str) -> None:
    """Refuse all `keywords` but the `harmless` ones, which MindSpore has and change no result."""
    for name in keywords:
        if name not in harmless.split():
            title = owner if isinstance(owner, str) else type(owner).__name__
            raise located(TypeError, f"{title} has no argument {name!r}.\nCheck its spelling.")
