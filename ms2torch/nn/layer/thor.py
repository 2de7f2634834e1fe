"""THOR's layers, which also keep the covariances of their inputs and of their outputs' gradients.

They are as on MindSpore's GPU target, whatever the target. Setting `thor` to False stops them.
"""

from collections.abc import Sequence

from ms2torch import ops
from ms2torch.core import dtype as mstype
from ms2torch.core.hints import Activation, Init, Sizes
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.arrays import Embedding
from ms2torch.nn.layer.basic import Dense
from ms2torch.nn.layer.conv import Conv2d
from ms2torch.nn.layer.embedding import EmbeddingLookup

__all__ = ["Conv2dThor", "DenseThor", "EmbeddingLookupThor", "EmbeddingThor"]


def _statistic(start: Tensor, name: str) -> Parameter:
    return Parameter(start, name, requires_grad=False)


def _keep_covariance(matrix: Parameter, rows: Tensor, count: int) -> None:
    rows = ops.stop_gradient(rows).reshape(-1, len(matrix)).astype(matrix.dtype)
    ops.assign(matrix, rows.T @ rows / count)


class DenseThor(Dense):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bias: bool = True,
        activation: Activation | None = None,
    ) -> None:
        super().__init__(in_channels, out_channels, weight_init, bias_init, has_bias, activation)
        self.thor, self.getG = True, ops.InsertGradientOf(self.save_gradient)
        self.matrix_a = _statistic(ops.eye(in_channels, dtype=mstype.float32), "matrix_a")
        self.matrix_g = _statistic(ops.eye(out_channels, dtype=mstype.float32), "matrix_g")

    def save_gradient(self, dout: Tensor) -> Tensor:
        _keep_covariance(self.matrix_g, dout, len(dout))
        return dout

    def construct(self, x: Tensor) -> Tensor:
        if not self.thor:
            return super().construct(x)
        _keep_covariance(self.matrix_a, x, self.in_channels)  # On Ascend it is the batch size.
        x = self.getG(self.matmul(x, self.weight))
        x = self.bias_add(x, self.bias) if self.has_bias else x
        return self.activation(x) if self.activation_flag else x


class Conv2dThor(Conv2d):
    """The covariances are those of the batch's mean, over the places of the window."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        pad_mode: str = "same",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
    ) -> None:
        window = (kernel_size, stride, pad_mode, padding, dilation, group)
        super().__init__(in_channels, out_channels, *window, has_bias, weight_init, bias_init)
        self.thor, self.getG = True, ops.InsertGradientOf(self.save_gradient)
        self.img2col = ops.ThorIm2Col(kernel_size, "same", stride=stride)
        self.matrix_a_dim = in_channels * self.kernel_size[0] * self.kernel_size[1]
        self.matrix_g_dim = out_channels
        self.a_normalizer = _statistic(ops.ones(1, mstype.float32), "a_normalizer")
        self.g_normalizer = _statistic(ops.ones(1, mstype.float32), "g_normalizer")
        inputs, outputs = [
            ops.zeros((size, size), mstype.float32) for size in (self.matrix_a_dim, out_channels)
        ]
        self.matrix_a_cov = _statistic(inputs, "matrix_a")
        self.matrix_g_cov = _statistic(outputs, "matrix_g")

    def _keep(self, matrix: Parameter, normalizer: Parameter, maps: Tensor) -> None:
        rows = maps.reshape(len(matrix), -1).T
        _keep_covariance(matrix, rows, len(rows))
        ops.assign(normalizer, ops.full((1,), len(rows), dtype=mstype.float32))

    def save_gradient(self, dout: Tensor) -> Tensor:
        self._keep(self.matrix_g_cov, self.g_normalizer, dout.mean(0))
        return dout

    def construct(self, x: Tensor) -> Tensor:
        if not self.thor:
            return super().construct(x)
        self._keep(self.matrix_a_cov, self.a_normalizer, self.img2col(x.mean(0, True)))
        return self._add_bias(self.getG(self.conv2d(x, self.weight)))


class _OfRows:
    """For a table, the inputs' statistic is how often each row was read."""

    def _start(self, vocab_size: int, embedding_size: int) -> None:
        self.thor, self.getG = True, ops.InsertGradientOf(self.save_gradient)
        self.matrix_a = _statistic(ops.zeros(vocab_size, mstype.float32), "matrix_a")
        self.matrix_g = _statistic(ops.zeros((embedding_size,) * 2, mstype.float32), "matrix_g")

    def save_gradient(self, dout: Tensor) -> Tensor:
        _keep_covariance(self.matrix_g, dout, len(dout))
        return dout

    def _count(self, ids: Tensor) -> None:
        ones = ops.ones(ids.size, mstype.float32)
        counts = ops.unsorted_segment_sum(ones, ids.reshape(-1), len(self.matrix_a))
        ops.assign(self.matrix_a, counts)


class EmbeddingThor(_OfRows, Embedding):
    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Init = "normal",
        dtype: mstype.Type = mstype.float32,
        padding_idx: int | None = None,
    ) -> None:
        sizes = (vocab_size, embedding_size)
        super().__init__(*sizes, use_one_hot, embedding_table, dtype, padding_idx)
        self._start(*sizes)

    def construct(self, ids: Tensor) -> Tensor:
        rows = super().construct(ids)
        if not self.thor or self.use_one_hot:
            return rows
        self._count(ids)
        return self.getG(rows.reshape(-1, self.embedding_size)).reshape(rows.shape)


class EmbeddingLookupThor(_OfRows, EmbeddingLookup):
    """The table is float16. With target='CPU' it keeps no statistics."""

    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        param_init: Init = "normal",
        target: str = "CPU",
        slice_mode: str = "batch_slice",
        manual_shapes: Sequence[int] | None = None,
        max_norm: float | None = None,
        sparse: bool = True,
    ) -> None:
        given = (vocab_size, embedding_size, param_init, target, slice_mode, manual_shapes)
        super().__init__(*given, max_norm, sparse, dtype=mstype.float16)
        self._start(vocab_size, embedding_size)

    def construct(self, indices: Tensor) -> Tensor:
        if not self.thor or self.target == "CPU":
            return super().construct(indices)
        self._count(indices)
        return self._limited(self.getG(self.gatherv2(self.embedding_table, indices, 0)))
