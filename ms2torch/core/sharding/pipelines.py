"""A PipelineCell's micro-batches, on torch's pipelining.

Each stage runs the network's own Python. It passes over the pieces of earlier stages, and stops at
the first piece of a later one.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist
from torch.distributed.pipelining import PipelineStage, Schedule1F1B, ScheduleGPipe

from ms2torch.core import notices
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.gradients.tape import Tape
from ms2torch.core.hardware import residence
from ms2torch.core.sharding import consensus, meshes, parameters, partitions, stages
from ms2torch.core.sharding.partitions import Partition, Uncuttable, Value
from ms2torch.core.state import state
from ms2torch.core.wrapping import rewrap, tensors_in, wrap_tensor
from ops_map.environment import current_device
from ops_map.math.arithmetic import add

_CARRIERS = {4: torch.float32, 8: torch.float64}
#: By network, and then by the kind of call.
_pipelines: "WeakKeyDictionary[Cell, dict[Any, _Pipeline | Uncuttable]]" = WeakKeyDictionary()


def _packed(x: torch.Tensor) -> torch.Tensor:
    """torch's stages send only what can have a gradient."""
    if x.is_floating_point() or x.is_complex():
        return x.contiguous()
    return x.contiguous().view(_CARRIERS[x.itemsize]) if x.itemsize in _CARRIERS else x.float()


def _unpacked(x: torch.Tensor, value: Value) -> torch.Tensor:
    if x.dtype == value.dtype:
        return x.clone() if value.is_learned else x.detach().clone()
    is_viewed = value.dtype.itemsize in _CARRIERS
    return x.detach().view(value.dtype).clone() if is_viewed else x.detach().to(value.dtype)


def _example(value: Value) -> torch.Tensor:
    shape = [size // meshes.parts(value.cuts, axis) for axis, size in enumerate(value.shape)]
    return _packed(torch.empty(shape, dtype=value.dtype, device="meta"))


class _Tied(torch.autograd.Function):
    """Gives the first `count` tensors, so that each has a gradient, and so has each of the rest."""

    @staticmethod
    def forward(ctx: Any, count: int, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.rest = [x.new_zeros(()).expand(x.shape) for x in tensors[count:]]
        return tuple([x.view_as(x) for x in tensors[:count]])

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[Any, ...]:
        return None, *gradients, *[x.clone() for x in ctx.rest]


class _Over(BaseException):
    """The rest of the call is for later stages."""


class _Walk:
    """One micro-batch, on this stage."""

    def __init__(self, partition: Partition, values: dict[Value, Any]) -> None:
        self.pieces, self.values, self.is_inside = iter(partition.pieces), values, False

    def _held(self, value: Value) -> Any:
        if value in self.values:
            return self.values[value]
        return torch.empty(value.shape, dtype=value.dtype, device="meta")

    def piece(self, owner: Any, run: Callable[[], Any], inputs: Any) -> Any:
        if self.is_inside:
            return run()
        piece, tensors = next(self.pieces, None), tensors_in(inputs)
        if piece is None or piece.owner is not owner:
            raise _varying()
        if piece.stage > meshes.stage():
            raise _Over
        made = [*piece.values, *piece.changes.values()]
        is_skipped = made or isinstance(owner, Cell) or owner.spec.written
        if piece.stage < meshes.stage() and is_skipped:
            for place, value in piece.changes.items():
                meshes.hold(tensors[place], self._held(value))
            return partitions.refilled(
                piece.result, [meshes.wrapped(self._held(x)) for x in piece.values]
            )
        self.is_inside = True
        try:
            result = run()
        finally:
            self.is_inside = False
        given = [*partitions.results_in(result), *[tensors[place] for place in piece.changes]]
        if [x.shape for x in given] != [x.shape for x in made]:
            raise _varying()
        if is_skipped and _numbers_in(result) != _numbers_in(piece.result):
            raise _varying()
        for value, wrapper in zip(made, given, strict=True):
            if value.last > meshes.stage() == value.first:
                if wrapper._shadow is not None:
                    raise _varying()
                self.values.setdefault(value, residence.holding(wrapper))
        return result


def _numbers_in(result: Any) -> list[Any]:
    """Later stages take these from the trial call."""
    if isinstance(result, (tuple, list, dict)):
        items = result.values() if isinstance(result, dict) else result
        return [number for item in items for number in _numbers_in(item)]
    return [repr(result)] if isinstance(result, (int, float, str)) else []


def _varying() -> Exception:
    return located(
        NotImplementedError,
        "between the stages of a pipeline, the network branches on data, reads a Tensor's values, "
        "or passes on a size or number that varies, or an integer that has a gradient.\n"
        "Move that into a Cell that has a pipeline_stage.",
    )


class _Forward(torch.nn.Module):
    """For torch, which calls it once for each micro-batch."""

    run: Any = None

    def forward(self, *arrived: torch.Tensor) -> Any:
        return self.run(arrived)


class _Pipeline:
    def __init__(self, partition: Partition, count: int) -> None:
        self.partition, self.count, self.forward = partition, count, _Forward()
        self.schedules: dict[bool, Any] = {}
        #: The gradient that the result last had. One that has it again needs no second pass.
        self.seed: torch.Tensor | None = None
        for parameter, readers in partition.readers.values():
            parameter._stages |= readers

    def schedule(self, has_backward: bool) -> Any:
        if has_backward not in self.schedules:
            here, count, ends = meshes.stage(), meshes.stage_count(), []
            for end in (here, here + 1):
                own = [torch.empty(1, device="meta"), *map(_example, self.partition.entering(end))]
                ends.append(tuple([x.requires_grad_(has_backward and end > 0) for x in own]))
            stage = PipelineStage(
                self.forward,
                here,
                count,
                current_device(),
                ends[0],
                ends[1],
                group=meshes.pipeline(),
            )
            kind = Schedule1F1B if has_backward and self.count >= count else ScheduleGPipe
            loss: Any = (lambda out, _: out[0].sum()) if has_backward else None
            self.schedules[has_backward] = kind(stage, self.count, loss, scale_grads=False)
        return self.schedules[has_backward]


class _Pass:
    """One call of a PipelineCell, which can be repeated with the same draws and the same state."""

    def __init__(self, pipeline: _Pipeline, network: Cell, batches: Sequence[Any]) -> None:
        self.pipeline, self.network, self.batches = pipeline, network, batches
        self.partition, self.state = pipeline.partition, dict(vars(state))
        self.random = int(torch.randint(1 << 62, (), device=current_device())) + meshes.stage()
        self.draws: list[Any] | None = None
        self.written: dict[int, Any] = {}
        #: The Parameters that this stage uses: each with its slice, its cuts and all its stages.
        self.used: list[tuple[Any, torch.Tensor, meshes.Cuts, stages.Stages]] = []
        for parameter, readers in self.partition.readers.values():
            users, own = stages.holders(parameter) | readers, residence.holding(parameter)
            if isinstance(own, stages.Staged):
                own = own.own if users == own.stages else own.full_tensor()
            if meshes.stage() in users:
                cuts = parameters.home_of(parameter)
                self.used.append((parameter, meshes.local(meshes.wrapped(own), cuts), cuts, users))

    def _micro_batch(self, inputs: Any, seed: Any, totals: list[Any], arrived: Any) -> Any:
        here, partition = meshes.stage(), self.partition
        pairs = zip(partition.entering(here), arrived[1:], strict=True)
        walk = _Walk(partition, {v: meshes.joined(_unpacked(x, v), v.cuts) for v, x in pairs})
        sent = [torch.zeros(1, device=current_device(), requires_grad=seed is not None)]
        with contextlib.suppress(_Over), state.changed(walk=walk):
            result = self.network(*map(rewrap, next(inputs)))
        for value in partition.entering(here + 1):
            sent.append(_packed(meshes.local(meshes.wrapped(walk.values[value]), value.cuts)))
        if here == meshes.stage_count() - 1:
            whole = meshes.local(result, meshes.uncut())
            totals[:] = [add(totals[0], whole.detach()) if totals else whole.detach()]
            sent[0] = sent[0] if seed is None else sent[0] + (whole * seed).sum()
        if any(x.is_meta for x in sent + totals):
            raise _varying()
        return _Tied.apply(len(sent), *sent, *arrived) if seed is not None else tuple(sent)

    @contextlib.contextmanager
    def _repeatable(self, leaves: dict[int, torch.Tensor]) -> Any:
        known = [parameter for parameter, _ in self.partition.readers.values()]
        before, tape = [residence.holding(parameter) for parameter in known], Tape()
        generators = [consensus.generator(), *[generator for generator, _ in self.draws or ()]]
        now, tape.draws = [generator.get_state() for generator in generators], []
        for parameter in known:
            meshes.hold(parameter, stages.Staged(residence.nearest(parameter), frozenset()).example)
        for parameter, own, cuts, _ in self.used:
            meshes.hold(parameter, meshes.joined(leaves.get(id(parameter), own.detach()), cuts))
        for generator, start in reversed(self.draws or []):
            generator.set_state(start)
        generators[0].manual_seed(self.random)
        inside = {"tape": tape, "loan": None, "watcher": partitions.unwatching}
        try:
            with partitions.telling(self.network), state.changed(**self.state | inside):
                yield
            if self.draws is None:
                self.draws = tape.draws
                self.written = {id(p): p._t.detach() for p, _, is_new in tape.rebound if is_new}
        finally:
            tape.undo(0)
            tape.close()
            for parameter, values in zip(known, before, strict=True):
                meshes.hold(parameter, values)
            for generator, current in zip(generators, now, strict=True):
                generator.set_state(current)

    def run(self, seed: torch.Tensor | None, asked: Sequence[int]) -> tuple[Any, list[Any]]:
        """The sum of the results, and with the `seed` of each the gradients of those Parameters."""
        leaves = {id(p): x.detach().requires_grad_() for p, x, *_ in self.used if id(p) in asked}
        totals: list[Any] = []
        forward = self.pipeline.forward
        marks = torch.zeros(len(self.batches), device=current_device())
        forward.run = functools.partial(self._micro_batch, iter(self.batches), seed, totals)
        try:
            with torch.set_grad_enabled(seed is not None), self._repeatable(leaves):
                self.pipeline.schedule(seed is not None).step(
                    *[marks] * (meshes.stage() == 0), target=marks, return_outputs=False
                )
        except RuntimeError as error:
            cause = error.__cause__ if "failed to run" in str(error) and error.__cause__ else error
            raise (_varying() if "meta tensor" in str(cause).lower() else cause) from None
        finally:
            forward.run = None
        like, last = self.partition.result, meshes.stage_count() - 1
        total = totals[0] if totals else marks.new_empty(like.shape, dtype=like.dtype)
        dist.broadcast(total := total.contiguous(), group=meshes.pipeline(), group_src=last)
        gradients = []
        for parameter, own, _, users in self.used if seed is not None else ():
            if id(parameter) in leaves:
                found = leaves[id(parameter)].grad
                gradients.append(torch.zeros_like(own) if found is None else found.contiguous())
                if len(users) > 1:
                    dist.all_reduce(gradients[-1], group=meshes.across(users))
        return total, gradients

    def keep_writes(self) -> None:
        for key, (parameter, _) in self.partition.readers.items():
            writer, holders = self.partition.writers.get(key), stages.holders(parameter)
            if writer is None and key not in self.written:
                continue
            if writer is None and (len(holders) > 1 or parameter.requires_grad):
                raise _varying()
            own = [meshes.joined(x.detach(), cuts) for p, x, cuts, _ in self.used if p is parameter]
            values = self.written.get(key, own[0] if own else residence.nearest(parameter))
            staged: Any = stages.Staged(values, holders if writer is None else frozenset({writer}))
            meshes.hold(parameter, staged)
            if state.loan is not None:
                state.loan.written.append((parameter, staged))


class _Pipelined(torch.autograd.Function):
    """A stage's backward passes begin before the result is known, so they guess its gradient."""

    @staticmethod
    def forward(ctx: Any, one: _Pass, asked: Any, *slices: torch.Tensor) -> torch.Tensor:
        ctx.one, ctx.asked, ctx.seed = one, asked, one.pipeline.seed
        total, ctx.gradients = one.run(ctx.seed, asked)
        return total

    @staticmethod
    def backward(ctx: Any, seed: torch.Tensor) -> tuple[Any, ...]:
        gradients, guess, ctx.gradients, ctx.seed = ctx.gradients, ctx.seed, None, None
        if guess is None or not torch.equal(guess, seed):
            gradients, ctx.one.pipeline.seed = None, seed.clone()
            _, gradients = ctx.one.run(seed, ctx.asked)
        return None, None, None, *gradients


def _pipeline_for(network: Cell, batches: Sequence[Any]) -> _Pipeline:
    tape, inputs = state.tape, [x for batch in batches for x in batch]
    is_taped = torch.tensor(int(any(x._t.requires_grad for x in inputs)), device=current_device())
    dist.all_reduce(is_taped, group=meshes.pipeline())
    if is_taped or (tape is not None and (tape.nested or tape.batched or state.loan is None)):
        raise Uncuttable("its gradient is of second order, or is taken for its inputs")
    cells = [(id(x), x.training, getattr(x, "pipeline_stage", None)) for x in network._all_cells()]
    key = (id(meshes.pipeline()), *cells, *[(x.shape, x.dtype) for x in inputs])
    if key not in (known := _pipelines.setdefault(network, {})):
        try:
            known[key] = _Pipeline(Partition(network, [*map(rewrap, batches[0])]), len(batches))
        except Uncuttable as reason:
            known[key] = reason
    if isinstance(found := known[key], Uncuttable):
        raise Uncuttable(*found.args)
    return found


def total(network: Cell, batches: Sequence[Any]) -> Any:
    """The sum of the network's results. None if every stage must compute all of it."""
    try:
        one = _Pass(_pipeline_for(network, batches), network, batches)
    except Uncuttable as reason:
        notices.substitute(
            f"a pipeline cannot be cut into stages, since {reason}",
            "every stage ran all of it, and fetched the others' weights",
            "Change that, or use enable_parallel_optimizer instead of stages.",
        )
        return None
    if (loan := state.loan) is None or not torch.is_grad_enabled():
        result = one.run(None, ())[0]
    else:
        slices = [own for parameter, own, *_ in one.used if id(parameter) in loan.asked]
        result = _Pipelined.apply(one, loan.asked, loan.anchor._t, *slices)
    one.keep_writes()
    return wrap_tensor(result)
