"""A Cell as a torch Module."""

from collections.abc import Callable
from typing import Any

import torch

from ms2torch.bridge.crossing import Link, as_ours, as_theirs
from ms2torch.bridge.module_cell import ModuleCell
from ms2torch.capture.dynamo_private import prepare_dynamo
from ms2torch.capture.running import with_graph_meaning
from ms2torch.core import context
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.gradients.tape import Tape
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import TensorBase, tensors_in
from ops_map.dtypes import is_inexact
from ops_map.environment import current_device, environment
from ops_map.torch_private import leave_graph


class _Place:
    """Where one weight is: under `name` in a Cell, and at `path` in a Module."""

    def __init__(self, cell: Cell, name: str, path: tuple[str, ...], link: Link) -> None:
        self.cell, self.name, self.path, self.link = cell, name, path, link

    def ours(self) -> Any:
        cell = self.cell
        return cell._params[self.name] if self.name in cell._params else cell._buffers[self.name]

    def theirs(self, module: torch.nn.Module) -> torch.Tensor:
        found: Any = module
        for part in self.path:
            found = getattr(found, part)
        return found


#: A weight while the Cell runs: its place, its wrapper, and the Module's tensor for it.
_Bound = tuple[_Place, Any, torch.Tensor]


def as_module(cell: Cell) -> torch.nn.Module:
    if isinstance(cell, ModuleCell):
        cell.reconcile()
        return cell.module
    current_device()
    # The caller's own torch.compile or torch.export will trace our Tensors.
    prepare_dynamo(TensorBase)
    made: dict[int, Any] = {}
    placed: set[int] = set()
    for _, owner in cell.cells_and_names():
        for name, parameter in owner._params.items():
            if isinstance(owner, ModuleCell):
                made[id(parameter)] = owner._links[name]
            if "." not in name or isinstance(owner, ModuleCell):
                placed.add(id(parameter))
    return CellModule(cell, made, placed)


class CellModule(torch.nn.Module):
    """Has a submodule for each child of the Cell, under the same name.

    `forward` puts this Module's tensors in the Cell's Parameters while the Cell runs. So it follows
    whatever torch puts in their place: fake tensors to export, or those of `functional_call`.
    """

    def __init__(self, cell: Cell, made: dict[int, Any], placed: set[int]) -> None:
        """`made` has what stands for each Cell and weight so far, so that ties are kept.

        `placed` has the Parameters that need no second place under a dotted name, as in a
        ParameterTuple.
        """
        super().__init__()
        made[id(cell)] = self
        self._cell = cell
        self._layout = _layout(cell)
        self._places: list[_Place] = []
        for name, ours in [*cell._params.items(), *cell._buffers.items()]:
            if ours is not None and not ("." in name and id(ours) in placed):
                placed.add(id(ours))
                self._add_weight(name, ours, made)
        for name, child in cell._cells.items():
            if child is not None:
                self._add_child(self._free_name(name), child, made, placed)
        self.register_state_dict_pre_hook(_before_state_dict)
        self.register_load_state_dict_pre_hook(_before_state_dict)
        self.register_load_state_dict_post_hook(_after_loading)

    def _free_name(self, name: str) -> str:
        """A Module has attributes that a Cell has not, such as `type` and `forward`."""
        name = name.replace(".", "_")
        while hasattr(self, name):
            name += "_"
        return name

    def _add_weight(self, name: str, ours: Tensor, made: dict[int, Any]) -> None:
        if id(ours) not in made:
            is_trained = ours._is_parameter and ours.requires_grad and is_inexact(ours._t.dtype)
            tensor = ours._t.detach()
            made[id(ours)] = Link(ours, torch.nn.Parameter(tensor) if is_trained else tensor)
        link, own_name = made[id(ours)], self._free_name(name)
        if isinstance(link.theirs, torch.nn.Parameter):
            self.register_parameter(own_name, link.theirs)
        else:
            is_saved = name not in self._cell._non_persistent_buffers_set
            self.register_buffer(own_name, link.theirs, persistent=is_saved)
        self._places.append(_Place(self._cell, name, (own_name,), link))

    def _add_child(self, name: str, child: Cell, made: dict[int, Any], placed: set[int]) -> None:
        if isinstance(child, ModuleCell):
            self.add_module(name, child.module)
            for path, link in child._links.items():
                self._places.append(_Place(child, path, (name, *path.split(".")), link))
        else:
            self.add_module(name, made.get(id(child)) or CellModule(child, made, placed))

    @property
    def training(self) -> bool:
        return self._cell.training

    @training.setter
    def training(self, mode: bool) -> None:
        if "_cell" in vars(self):  # Module.__init__ must leave the Cell's mode alone.
            self._cell.add_flags(training=mode)

    def train(self, mode: bool = True) -> "CellModule":
        self._cell.set_train(mode)
        return self

    def _reconcile(self) -> None:
        if state.tape is not None or torch.compiler.is_compiling():
            return
        if _layout(self._cell) != self._layout:
            raise located(
                RuntimeError,
                f"the children or Parameters of {self._get_name()} have changed since to_torch.\n"
                "Call to_torch again, and make a new optimizer.",
            )
        for place in self._places:
            place.link.reconcile(place.ours())

    def _follow_module(self) -> None:
        for place in self._places:
            place.link.follow_module(place.ours(), place.theirs(self))

    def _retie(self) -> None:
        """torch may give each place of a tied weight its own tensor, but the Cell has only one."""
        for module in self.modules():
            for place in module._places if isinstance(module, CellModule) else ():
                if place.theirs(module) is not place.link.theirs:
                    owner = module.get_submodule(".".join(place.path[:-1]))
                    setattr(owner, place.path[-1], place.link.theirs)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        for place in vars(self).get("_places", ()):
            if place.path == (name,) and isinstance(value, torch.Tensor):
                place.link.follow_module(place.ours(), value)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        super().__setstate__(saved)
        self._follow_module()

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """What `to`, `cuda`, `half` and their like come down to."""
        self._reconcile()
        super()._apply(fn, recurse)
        self._follow_module()
        self._retie()
        weights = {id(place.ours()) for place in self._places}
        for constant in tensors_in(vars(self._cell)):
            if not constant._is_parameter and id(constant) not in weights:
                constant._t = fn(constant._t)
        return self

    def forward(self, *args: object, **kwargs: object) -> Any:
        weights = self._weights()
        turn = Tape()
        try:
            turn.claim([ours for _, ours, _ in weights])
            return self._forward_with(weights, args, kwargs)
        finally:
            turn.is_over = True
            turn.close()

    def _forward_with(
        self, weights: list[_Bound], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        own = [ours._t for _, ours, _ in weights]
        before = state.tape, state.inline, environment.device, environment.checks
        # With a tape, writes, bprop and stop_gradient act as under any other gradient.
        tape = Tape()
        state.tape, state.inline = tape, True
        environment.checks = "on the device"  # torch reads the results, and would not ask us.
        try:
            for _, ours, theirs in weights:
                ours._t = theirs
            return as_theirs(self._run(weights, as_ours(args), as_ours(kwargs)))
        finally:
            state.tape, state.inline, environment.device, environment.checks = before
            tape.is_over = True
            try:
                with torch.no_grad():
                    tape.close()
                    _keep_writes(weights)
            finally:
                for (_, ours, _), tensor in zip(weights, own, strict=True):
                    ours._t = tensor

    def _run(self, weights: list[_Bound], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # Tensors that the Cell makes belong where the Module was moved to.
        anchors = [weights[0][1]] if weights else tensors_in((args, kwargs))
        if anchors:
            environment.device = anchors[0]._t.device
        cell = self._cell
        if not state.graph_meaning and (cell._always_graph or context.wants_graph()):
            return with_graph_meaning(cell, args, kwargs)
        return cell(*args, **kwargs)

    def _weights(self) -> list[_Bound]:
        found: list[_Bound] = []
        for module in self.modules():
            if isinstance(module, CellModule):
                module._reconcile()
                for place in module._places:
                    if state.tape is None and place.ours()._t is not place.link.agreed:
                        leave_graph()  # Only uncompiled code can follow it to its new memory.
                    found.append((place, place.ours(), place.theirs(module)))
        return found

    def _get_name(self) -> str:
        return self._cell.cls_name

    def extra_repr(self) -> str:
        return self._cell.extend_repr()


def _layout(cell: Cell) -> list[Any]:
    weights = [*cell._params.items(), *cell._buffers.items()]
    return [*cell._cells.values(), *[name for name, weight in weights if weight is not None]]


def _keep_writes(weights: list[_Bound]) -> None:
    """Bring back what the tape does not: the values that the Cell's buffers were given."""
    for place, ours, theirs in weights:
        now = place.ours()
        # A tied Parameter may have a tensor at each of its places, and holds the last.
        if now._t is theirs or (now is ours and ours._is_parameter and now.shape == theirs.shape):
            continue
        if now._t.shape != theirs.shape:
            raise located(
                RuntimeError,
                f"{place.cell.cls_name} changed the shape of {place.name!r} inside a Module.\n"
                "Keep a value whose shape changes in a plain attribute.",
            )
        theirs.copy_(now._t)
        if now is not ours:
            setattr(place.cell, place.name, ours)


def _before_state_dict(module: CellModule, *_: object) -> None:
    module._reconcile()


def _after_loading(module: CellModule, _: object) -> None:
    """With assign=True, the Module has new tensors."""
    module._follow_module()
    module._retie()
