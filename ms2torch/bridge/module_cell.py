"""A torch Module as a Cell."""

import operator
from typing import Any

import torch

from ms2torch.bridge.crossing import Link, as_ours, as_theirs, parameter_over
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.state import state
from ms2torch.core.wrapping import wrap_tensor
from ops_map.arrays import assignment
from ops_map.environment import current_device


class ModuleCell(Cell):
    """Its Parameters are the module's parameters and saved buffers, under their dotted names."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        saved = module.state_dict(keep_vars=True)
        if any(torch.nn.parameter.is_lazy(value) for value in saved.values()):
            raise located(
                ValueError,
                f"{type(module).__name__} has lazy parameters, with no shape yet.\n"
                "Call it once before from_torch.",
            )
        self.module = module.to(current_device())
        self._links: dict[str, Link] = {}
        buffers = [(name, buffer) for name, buffer in module.named_buffers() if name in saved]
        for name, tensor in [*module.named_parameters(), *buffers]:
            parameter = parameter_over(tensor, name, tensor.requires_grad)
            self.insert_param_to_cell(name, parameter, check_name_contain_dot=False)
            self._links[name] = Link(parameter, tensor)

    @property
    def training(self) -> bool:
        return self.module.training

    @training.setter
    def training(self, mode: bool) -> None:
        if "module" in vars(self):  # Cell.__init__ must leave the module's mode alone.
            self.module.train(mode)

    def add_flags(self, **flags: Any) -> Cell:
        if "training" in flags:
            self.training = flags["training"]
        if flags.get("fp16") or flags.get("bf16"):
            raise located(
                NotImplementedError,
                "to_float cannot change the precision of a torch Module.\n"
                "Use torch.autocast in its forward, or convert it before from_torch.",
            )
        return super().add_flags(**flags)

    def reconcile(self) -> None:
        for name, link in self._links.items():
            tensor = operator.attrgetter(name)(self.module)
            if tensor is link.theirs:
                link.reconcile(self._params[name])
            else:
                link.follow_module(self._params[name], tensor)

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        if state.tape is None and not torch.compiler.is_compiling():
            self.reconcile()
        given = {name: self._params[name]._t for name in self._links}
        tensors = dict(given)
        output = torch.func.functional_call(
            self.module, tensors, as_theirs(args), as_theirs(kwargs)
        )
        for name, tensor in tensors.items():
            if tensor is not given[name]:  # The module ran `self.buffer = ...`.
                call(assignment.assign, self._params[name], wrap_tensor(tensor.detach()))
        return as_ours(output)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        for name, link in self._links.items():
            link.follow_module(self._params[name], link.theirs)

    def extend_repr(self) -> str:
        return repr(self.module)
