"""Transforms that are dataclasses, whose fields are their arguments."""

import dataclasses

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset.transforms.composing import Transform


@dataclasses.dataclass(eq=False)
class Declared(Transform):
    """Each argument is checked against its annotation."""

    def __post_init__(self) -> None:
        fields = dataclasses.fields(self)
        # A dataclass's constructor is made too late for `Remembered` to wrap it.
        self._given = (), {field.name: getattr(self, field.name) for field in fields}
        for field in fields:
            value = argument(self, field.name, getattr(self, field.name), field.type)
            setattr(self, field.name, value)
        self._prepare()

    def _prepare(self) -> None:
        """Checks the arguments against each other, and works out what follows from them."""

    def _expect(self, condition: object, problem: str, error: type[Exception] = ValueError) -> None:
        if not condition:
            raise located(error, f"{type(self).__name__}: {problem}")
