"""Cells that give a network's result together with a derivative."""

from collections.abc import Callable
from typing import Any

from ms2torch.autodiff import GradOperation, jvp
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located

__all__ = ["ForwardValueAndGrad", "Jvp", "Vjp"]


class Jvp(Cell):
    """Takes the inputs and then `v`. Gives the result, and the Jacobian's product with `v`."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__()
        self.fn = fn

    def construct(self, *args: Any) -> Any:
        return jvp(self.fn, args[:-1], args[-1])


class Vjp(Cell):
    """Takes the inputs and then `v`. Gives the result, and `v`'s product with the Jacobian."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__()
        self.fn = fn

    def construct(self, *args: Any) -> Any:
        return GradOperation(get_all=len(args) > 2, sens_param=True)(self.fn).with_value(*args)


class ForwardValueAndGrad(Cell):
    """Gives the network's result and what `GradOperation` gives, from one call."""

    def __init__(
        self,
        network: Cell,
        weights: object = None,
        get_all: bool = False,
        get_by_list: bool = False,
        sens_param: bool = False,
    ) -> None:
        super().__init__(auto_prefix=False)
        if not callable(network):
            raise located(
                TypeError,
                f"ForwardValueAndGrad takes a Cell or function, not {type(network).__name__}.",
            )
        self.grad = GradOperation(get_all, get_by_list, sens_param)
        if get_by_list and not isinstance(weights, (tuple, list)):
            raise located(
                TypeError,
                f"ForwardValueAndGrad: with get_by_list=True, 'weights' must be a ParameterTuple, "
                f"not {type(weights).__name__}.",
            )
        self.network = network.set_grad() if isinstance(network, Cell) else network
        self.weights = weights
        self.get_all = get_all
        self.get_by_list = get_by_list
        self.sens_param = sens_param
        self._get_attr_from_cell(network)

    def construct(self, *inputs: Any) -> Any:
        return self.grad(self.network, self.weights).with_value(*inputs)
