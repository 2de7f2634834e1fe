"""`Symbol`, which describes a size that varies."""

from dataclasses import dataclass

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ops_map.signatures import PositiveInt


@dataclass(eq=False)
class Symbol:
    """Its bounds are hints for MindSpore's compiler. Here it stands for any size."""

    max: int = 0
    min: int = 1
    divisor: int = 1
    remainder: int = 0
    unique: bool = False

    def __post_init__(self) -> None:
        hints = {"max": int, "min": PositiveInt, "divisor": PositiveInt, "remainder": int}
        for name, hint in (hints | {"unique": bool}).items():
            argument(self, name, getattr(self, name), hint)
        if not 0 <= self.remainder < self.divisor:
            raise located(ValueError, "Symbol: 'remainder' must be from 0 to below 'divisor'.")
