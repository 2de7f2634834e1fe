"""Gradients for sharded weights. A stand-in, which holds the rank's slice, takes each one."""

from collections.abc import Callable, Sequence
from typing import Any

from ms2torch.core.errors import located
from ms2torch.core.hardware import residence
from ms2torch.core.hooks import run_tensor_hooks
from ms2torch.core.parameter import Parameter
from ms2torch.core.sharding import consensus, meshes, stages
from ms2torch.core.state import state
from ms2torch.core.wrapping import wrap_tensor


class Loan:
    """As a context, it gives the weights their untaped values back at the end."""

    def __init__(self, weights: Sequence[Any]) -> None:
        consensus.agree(weights)
        for weight in weights:
            stages.settle(weight)
        self.asked = {id(weight) for weight in weights}
        #: By id, each weight that is not plain on all ranks, with what it holds.
        self.held = {id(w): (w, residence.holding(w)) for w in weights if residence.is_spread(w)}
        self.stand_ins: dict[int, tuple[Parameter, meshes.Cuts]] = {}
        #: Through it a stage with no weights takes part in a pipeline's backward pass.
        self.anchor = Parameter(0.0, "anchor")
        #: What a pipeline has written to Parameters, which the tape would put back.
        self.written: list[tuple[Any, Any]] = []
        self.has_passed_over = False
        for weight, _ in self.held.values():
            if meshes.stage() in stages.holders(weight):
                with stages.opened([weight]):
                    stand_in, cuts = Parameter(0.0, weight.name), meshes.cuts_of(weight)
                    stand_in.requires_grad = weight.requires_grad
                    stand_in._t = meshes.local(weight, cuts)
                self.stand_ins[id(weight)] = stand_in, cuts

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        for weight, values in self.held.values():
            if residence.is_spread(weight):
                meshes.hold(weight, values)
            else:  # It was written to.
                weight._t = weight._t.detach()
        for parameter, values in self.written:
            meshes.hold(parameter, values)

    def can_follow(self, given: Any) -> bool:
        """Whether an input can have a gradient at no cost, in case one is asked for later."""
        is_free = meshes.stage_count() == 1 and not residence.is_spread(given)
        self.has_passed_over |= not is_free
        return is_free

    def _is_here(self, weight: Any) -> bool:
        return id(weight) not in self.held or id(weight) in self.stand_ins

    def standing_for(self, weights: Sequence[Any]) -> list[Any]:
        here = [self.stand_ins.get(id(w), [w])[0] for w in weights if self._is_here(w)]
        return [*here, self.anchor]

    def bound(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def with_stand_ins(*args: Any, **kwargs: Any) -> Any:
            for key, (stand_in, cuts) in self.stand_ins.items():
                holders = stages.holders(weight := self.held[key][0])
                meshes.hold(weight, meshes.joined(stand_in._t, cuts))
                stages.stage(weight, holders)
            with state.changed(loan=self):
                return function(*args, **kwargs)

        return with_stand_ins

    def gradients(self, weights: Sequence[Any], found: Sequence[Any]) -> tuple[Any, ...]:
        """Those of `weights`, from those of what stood for them. Each is where its weight is."""
        if not consensus.Step.is_asked_for:
            raise located(
                NotImplementedError,
                "this process has an AutoParallel, and takes a gradient that it has no part in.\n"
                "Wrap this network too, or call reset_auto_parallel_context() first.",
            )
        consensus.Step.has_gradient, remaining, results = True, iter(found), []
        for weight in weights:
            holders = getattr(self.held.get(id(weight), [0, 0])[1], "stages", stages.every())
            if not self._is_here(weight):
                gradient = wrap_tensor(self.held[id(weight)][1].example)  # type: ignore[attr-defined]
            else:
                gradient = next(remaining)
                if id(weight) in self.stand_ins:
                    cuts = self.stand_ins[id(weight)][1]
                    gradient = meshes.wrapped(meshes.joined(gradient._t, cuts))
            stages.stage(gradient, holders, of_gradients=True)
            gradient = run_tensor_hooks(weight, gradient) if id(weight) in self.held else gradient
            stages.settle(weight, is_used=True)
            results.append(_placed_like(weight, gradient))
        return tuple(results)


def _placed_like(weight: Any, gradient: Any) -> Any:
    holders = stages.holders(weight)
    if (staged := stages.staged_of(gradient)) is not None:
        own = staged.example if staged.own is None else staged.own
        gradient = meshes.wrapped(own if holders <= staged.stages else staged.full_tensor())
    if meshes.stage() in holders:
        with stages.opened([weight]):
            home = meshes.cuts_of(weight)
        if home != meshes.uncut():
            if meshes.cuts_of(gradient) != home:
                gradient = meshes.wrapped(meshes.joined(meshes.local(gradient, home).clone(), home))
            gradient._of_slices = True
    return stages.stage(gradient, holders, of_gradients=True)
