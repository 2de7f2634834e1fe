"""A Tensor's methods that draw random numbers, into it or into a new Tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ms2torch.core.dispatch import call
from ms2torch.core.methods.as_functions import in_ops
from ms2torch.core.random.seeding import stream_for, stream_of
from ms2torch.core.wrapping import TensorBase, wrap_tensor
from ops_map.generations import means_old
from ops_map.math import reductions
from ops_map.random import sampling, variates

if TYPE_CHECKING:
    from ms2torch.core.hints import Operand
    from ms2torch.core.random.generators import Generator
    from ms2torch.core.tensor import Tensor


class TensorSampling(TensorBase):
    __slots__ = ()

    def uniform(
        self: Any, from_: float = 0.0, to: float = 1.0, generator: Generator | None = None
    ) -> Tensor:
        return self.value().uniform_(from_, to, generator=generator)

    def log_normal(self: Any, mean: float = 1.0, std: float = 2.0) -> Tensor:
        return self.value().normal_(mean, std).exp()

    def cauchy(self: Any, median: float = 0.0, sigma: float = 1.0) -> Tensor:
        return call(variates.cauchy, size=self.shape, median=median, sigma=sigma).astype(self.dtype)

    def bernoulli(
        self,
        p: Operand | None = None,
        seed: int | None = None,
        *,
        generator: Generator | None = None,
    ) -> Tensor:
        if generator is not None or (p is None and seed is None and not means_old("bernoulli")):
            return call(variates.bernoulli_ext, self, generator=stream_of(generator))
        return self._with_chance(0.5 if p is None else p, seed)

    @in_ops("bernoulli")
    def _with_chance(self: Any, p: Operand = 0.5, seed: int | None = None) -> Tensor:
        stream = stream_for("bernoulli", None if seed == -1 else seed)
        return (call(sampling.uniform_real, self.shape, generator=stream) < p).astype(self.dtype)

    def multinomial(
        self: Any, num_samples: int, replacement: bool = True, seed: int | None = None
    ) -> Tensor:
        stream = stream_for("multinomial", seed)
        if replacement:
            return call(sampling.multinomial, self, num_samples, generator=stream)
        # The classes with the largest log(u) / weight are a weighted draw without replacement.
        keys = call(sampling.uniform_real, self.shape, generator=stream).log() / (self + 1e-6)
        return call(reductions.top_k, keys, num_samples)[1]

    def _shares(self: Any, generator: Generator) -> Tensor:
        return call(sampling.uniform_real, self._t.shape, generator=stream_of(generator))

    @in_ops()
    def uniform_(
        self: Any, from_: float = 0, to: float = 1, *, generator: Generator | None = None
    ) -> Tensor:
        return self.copy_(self._shares(generator) * (to - from_) + from_)

    @in_ops()
    def normal_(
        self: Any, mean: float = 0, std: float = 1, *, generator: Generator | None = None
    ) -> Tensor:
        draws = call(sampling.standard_normal, self._t.shape, generator=stream_of(generator))
        return self.copy_(draws * std + mean)

    @in_ops()
    def exponential_(self: Any, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
        return self.copy_(-(-self._shares(generator)).log1p() / lambd)

    @in_ops()
    def random_(
        self: Any, from_: int = 0, to: int | None = None, *, generator: Generator | None = None
    ) -> Tensor:
        drawn = self._t.detach().clone().random_(from_, to, generator=stream_of(generator))
        return self.copy_(wrap_tensor(drawn))

    @in_ops()
    def bernoulli_(self: Any, p: float = 0.5, *, generator: Generator | None = None) -> Tensor:
        return self.copy_(self._shares(generator) < p)
