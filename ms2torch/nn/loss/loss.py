"""Loss layers."""

from collections.abc import Sequence
from typing import Annotated, Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Ints, Nested
from ms2torch.core.old_keywords import also
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.ops import functional as F
from ms2torch.ops import generated as P
from ops_map.generations import means_old
from ops_map.nn import losses, margin_losses
from ops_map.signatures import NonNegativeInt, PositiveInt, Probability, Reduction, positive, within

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CrossEntropyLoss", "GaussianNLLLoss", "HuberLoss",
    "KLDivLoss", "L1Loss", "LossBase", "MAELoss", "MSELoss", "NLLLoss", "PoissonNLLLoss",
    "RMSELoss", "SampledSoftmaxLoss", "SmoothL1Loss", "SoftmaxCrossEntropyWithLogits", "_Loss",
]  # fmt: skip


class LossBase(Cell):
    def __init__(self, reduction: str | None = "mean") -> None:
        super().__init__()
        reduction = "none" if reduction is None else reduction
        self.reduction = reduction = argument(self, "reduction", reduction, Reduction)
        self.average = reduction != "sum"
        self.reduce = reduction != "none"
        self.reduce_mean, self.reduce_sum = P.ReduceMean(), P.ReduceSum()
        self.mul, self.cast = P.Mul(), P.Cast()

    def get_axis(self, x: Tensor) -> tuple[int, ...]:
        return tuple(range(x.ndim))

    def get_loss(self, x: Tensor, weights: float = 1.0) -> Tensor:
        """Weigh and reduce `x` in float32, and give the result the dtype of `x`."""
        loss = F.cast(x, mstype.float32)
        if not (isinstance(weights, float) and weights == 1):
            loss = F.cast(weights, mstype.float32) * loss
        if self.reduce:
            loss = (self.reduce_mean if self.average else self.reduce_sum)(loss, self.get_axis(x))
        return F.cast(loss, x.dtype)

    def _expect_tensors(self, *inputs: Nested) -> None:
        for value in inputs:
            if not isinstance(value, Tensor):
                raise located(
                    TypeError,
                    f"{self.cls_name} takes Tensors, not {type(value).__name__}.\n"
                    "Wrap it with Tensor(...).",
                )


_Loss = LossBase


class L1Loss(LossBase):
    @also(base="logits", target="labels", label="labels")
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        self._expect_tensors(logits, labels)
        return self.get_loss(F.abs(logits - labels))


class MSELoss(LossBase):
    @also(base="logits", target="labels")
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        self._expect_tensors(logits, labels)
        return self.get_loss(F.square(logits - labels))


class MAELoss(L1Loss):
    pass


class RMSELoss(LossBase):
    def __init__(self) -> None:
        super().__init__()
        self.MSELoss = MSELoss()

    def construct(self, logits: Tensor, label: Tensor) -> Tensor:
        return F.sqrt(self.MSELoss(logits, label))


class HuberLoss(LossBase):
    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction)
        self.delta = argument(self, "delta", delta, Annotated[float, positive])

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.huber_loss(logits, labels, self.reduction, self.delta)


class NLLLoss(LossBase):
    def __init__(
        self, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.weight = argument(self, "weight", weight, Tensor | None)
        self.ignore_index = argument(self, "ignore_index", ignore_index, int)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        settings = (self.weight, self.ignore_index, self.reduction)
        return F.nll_loss(logits, labels, *settings)


class CrossEntropyLoss(LossBase):
    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.weight = argument(self, "weight", weight, Tensor | None)
        self.ignore_index = argument(self, "ignore_index", ignore_index, int)
        self.label_smoothing = argument(self, "label_smoothing", label_smoothing, Probability)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        self._expect_tensors(logits, labels)
        settings = (self.weight, self.ignore_index, self.reduction, self.label_smoothing)
        return F.cross_entropy(logits, labels, *settings)


class KLDivLoss(LossBase):
    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = argument(self, "reduction", reduction, losses.BatchReduction)

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.kl_div(logits, labels, self.reduction)


class PoissonNLLLoss(LossBase):
    def __init__(
        self, log_input: bool = True, full: bool = False, eps: float = 1e-8, reduction: str = "mean"
    ) -> None:
        super().__init__(reduction)
        self.log_input, self.full, self.eps = log_input, full, eps

    def construct(self, input: Tensor, target: Tensor) -> Tensor:
        settings = {"log_input": self.log_input, "full": self.full, "eps": self.eps}
        return self.get_loss(call(margin_losses.poisson_nll_loss, input, target, **settings))


class GaussianNLLLoss(LossBase):
    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction)
        self.full = argument(self, "full", full, bool)
        self.eps = argument(self, "eps", eps, Annotated[float, positive])

    def construct(self, logits: Tensor, labels: Tensor, var: Tensor) -> Tensor:
        settings = (self.full, self.eps, self.reduction)
        return F.gaussian_nll_loss(logits, labels, var, *settings)


class CTCLoss(LossBase):
    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    def construct(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Ints, target_lengths: Ints
    ) -> Tensor:
        self._expect_tensors(log_probs, targets)
        is_single = log_probs.ndim == 2
        if is_single:
            log_probs, targets = log_probs.expand_dims(1), targets.reshape(-1, targets.shape[-1])
        settings = (self.blank, self.reduction, self.zero_infinity)
        loss, _ = F.ctc_loss(log_probs, targets, input_lengths, target_lengths, *settings)
        return loss.reshape(()) if is_single else loss


class BCELoss(LossBase):
    def __init__(self, weight: Tensor | None = None, reduction: str | None = None) -> None:
        super().__init__(reduction or ("none" if means_old("bce_reduction") else "mean"))
        self.binary_cross_entropy = P.BinaryCrossEntropy(self.reduction)
        self.weight = argument(self, "weight", weight, Tensor | None)

    @also(inputs="logits")
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        self._expect_tensors(logits, labels)
        return self.binary_cross_entropy(logits, labels, self.weight)


class SoftmaxCrossEntropyWithLogits(LossBase):
    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = argument(self, "sparse", sparse, bool)
        self.softmax_cross_entropy = P.SoftmaxCrossEntropyWithLogits()
        self.sparse_softmax_cross_entropy = P.SparseSoftmaxCrossEntropyWithLogits()
        self.one_hot = P.OneHot()

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        self._expect_tensors(logits, labels)
        if self.sparse and self.reduction == "mean":
            return self.sparse_softmax_cross_entropy(logits, labels)
        if self.sparse:
            on, off = F.cast(1, logits.dtype), F.cast(0, logits.dtype)
            labels = self.one_hot(labels, logits.shape[-1], on, off)
        return self.get_loss(self.softmax_cross_entropy(logits, labels)[0])


class SmoothL1Loss(LossBase):
    def __init__(self, beta: float = 1.0, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.beta = beta
        self.smooth_l1_loss = P.SmoothL1Loss(beta, reduction)

    @also(base="logits", target="labels")
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        self._expect_tensors(logits, labels)
        return self.smooth_l1_loss(logits, labels)


class BCEWithLogitsLoss(LossBase):
    def __init__(
        self,
        reduction: str = "mean",
        weight: Tensor | None = None,
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(reduction)
        self.bce_with_logits_loss = P.BCEWithLogitsLoss(reduction)
        for name, value in (("weight", weight), ("pos_weight", pos_weight)):
            if isinstance(value, Parameter):
                raise located(
                    TypeError, f"{self.cls_name}: '{name}' must be a Tensor, not a Parameter."
                )
        self.weight, self.pos_weight = weight, pos_weight

    @also(input="logits", predict="logits", target="labels")
    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        self._expect_tensors(logits, labels)
        return self.bce_with_logits_loss(logits, labels, self.weight, self.pos_weight)


class SampledSoftmaxLoss(LossBase):
    """`reduction` applies as documented; MindSpore ignores it.

    `remove_accidental_hits` only tells the sampler what to avoid: `sampled_values` are all used.
    """

    def __init__(
        self,
        num_sampled: int,
        num_classes: int,
        num_true: int = 1,
        sampled_values: Sequence[Any] | None = None,
        remove_accidental_hits: bool = True,
        seed: int = 0,
        reduction: str = "none",
    ) -> None:
        super().__init__(reduction)
        self.num_classes = argument(self, "num_classes", num_classes, PositiveInt)
        some_classes = Annotated[int, within(1, num_classes)]
        self.num_sampled = argument(self, "num_sampled", num_sampled, some_classes)
        self.num_true = argument(self, "num_true", num_true, some_classes)
        self.seed = argument(self, "seed", seed, NonNegativeInt)
        self.sampled_values = argument(self, "sampled_values", sampled_values, tuple | list | None)
        if sampled_values is not None and len(sampled_values) != 3:
            raise located(
                ValueError,
                f"{self.cls_name}: 'sampled_values' must hold 3 items, not {len(sampled_values)}.",
            )
        self.remove_accidental_hits = remove_accidental_hits
        self.sampler = P.UniformCandidateSampler(
            num_true=num_true,
            num_sampled=num_sampled,
            unique=True,
            range_max=num_classes,
            seed=seed,
            remove_accidental_hits=remove_accidental_hits,
        )

    @also(inputs="logits")
    def construct(self, weights: Tensor, biases: Tensor, labels: Tensor, logits: Tensor) -> Tensor:
        self._expect_tensors(weights, biases, labels, logits)
        if labels.dtype not in (mstype.int32, mstype.int64):
            raise located(
                TypeError, f"{self.cls_name}: 'labels' must be Int32 or Int64, not {labels.dtype}."
            )
        labels = labels.reshape(-1, self.num_true)
        drawn = self.sampler(labels) if self.sampled_values is None else self.sampled_values
        loss = call(losses.sampled_softmax_loss, weights, biases, labels, logits, *drawn)
        return self.get_loss(loss)
