"""Variational autoencoders, and their training."""

from typing import Annotated, Any, Literal

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hints import Nested
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.basic import Dense
from ms2torch.nn.loss.loss import MSELoss
from ms2torch.nn.probability.distribution.families import Normal
from ms2torch.nn.wrap.cell_wrapper import TrainOneStepCell
from ms2torch.ops import functional as F
from ms2torch.ops import generated as P
from ops_map.signatures import PositiveInt, within

__all__ = ["ELBO", "SVI", "VAE", "ConditionalVAE"]


class _Autoencoder(Cell):
    def __init__(
        self, encoder: Cell, decoder: Cell, hidden_size: int, latent_size: int, num_classes: int = 0
    ) -> None:
        super().__init__()
        self.encoder = argument(self, "encoder", encoder, Cell)
        self.decoder = argument(self, "decoder", decoder, Cell)
        self.hidden_size = argument(self, "hidden_size", hidden_size, PositiveInt)
        no_wider = Annotated[int, within(1, hidden_size)]
        self.latent_size = argument(self, "latent_size", latent_size, no_wider)
        self.num_classes = num_classes
        self.dense1, self.dense2 = Dense(hidden_size, latent_size), Dense(hidden_size, latent_size)
        self.dense3 = Dense(latent_size + num_classes, hidden_size)

    def _encode(self, *inputs: Nested) -> tuple[Any, Any]:
        hidden = self.encoder(*inputs)
        return self.dense1(hidden), self.dense2(hidden)

    def _decode(self, z: Tensor) -> Tensor:
        return self.decoder(self.dense3(z))

    def _decode_with(self, z: Tensor, *labels: Tensor) -> Tensor:
        on, off = F.cast(1, z.dtype), F.cast(0, z.dtype)
        hot = [P.OneHot()(label, self.num_classes, on, off) for label in labels]
        return self._decode(F.concat([z, *hot], 1))

    def construct(self, x: Tensor, *labels: Any) -> Any:
        mean, log_variance = self._encode(x, *labels)
        std = F.exp(log_variance / 2)
        return self._decode_with(F.normal(mean.shape, mean, std), *labels), x, mean, std

    def reconstruct_sample(self, x: Tensor, *labels: Tensor) -> Any:
        return _Autoencoder.construct(self, x, *labels)[0]

    def _generate(self, count: int, shape: tuple[int, ...], *labels: Tensor) -> Tensor:
        argument(self, "generate_nums", count, PositiveInt)
        if not isinstance(shape, tuple) or len(shape) != 4 or shape[0] not in (-1, count):
            raise located(ValueError, f"'shape' must be ({count} or -1, C, H, W), not {shape}.")
        return self._decode_with(F.randn(count, self.latent_size), *labels).reshape(shape)


class VAE(_Autoencoder):
    def __init__(self, encoder: Cell, decoder: Cell, hidden_size: int, latent_size: int) -> None:
        super().__init__(encoder, decoder, hidden_size, latent_size)

    def generate_sample(self, generate_nums: int, shape: tuple[int, ...]) -> Tensor:
        return self._generate(generate_nums, shape)


class ConditionalVAE(_Autoencoder):
    def __init__(
        self, encoder: Cell, decoder: Cell, hidden_size: int, latent_size: int, num_classes: int
    ) -> None:
        argument(self, "num_classes", num_classes, PositiveInt)
        super().__init__(encoder, decoder, hidden_size, latent_size, num_classes)

    def generate_sample(self, sample_y: Tensor, generate_nums: int, shape: tuple[int, ...]) -> Any:
        return self._generate(generate_nums, shape, sample_y)


class ELBO(Cell):
    def __init__(self, latent_prior: str = "Normal", output_prior: str = "Normal") -> None:
        super().__init__()
        argument(self, "latent_prior", latent_prior, Literal["Normal"])
        argument(self, "output_prior", output_prior, Literal["Normal"])
        self.posterior, self.recon_loss = Normal(), MSELoss("sum")
        # Subclasses that write their own construct use these.
        self.sum, self.zeros = P.ReduceSum(), P.ZerosLike()

    def construct(self, data: Any, label: object) -> Tensor:
        rebuilt, x, mean, std = data
        divergence = self.posterior.kl_loss(
            "Normal", self.zeros(mean), F.ones_like(mean), mean, std
        )
        return self.recon_loss(x, rebuilt) + self.sum(divergence)


class SVI:
    """Trains on the columns `image` and `label`."""

    def __init__(self, net_with_loss: Any, optimizer: Cell) -> None:
        self.net_with_loss = net_with_loss
        self.loss_fn = argument(self, "the loss", net_with_loss._loss_fn, ELBO)
        self.optimizer = argument(self, "optimizer", optimizer, Cell)
        self._loss = 0.0

    def run(self, train_dataset: Any, epochs: int = 10) -> Cell:
        step = TrainOneStepCell(self.net_with_loss, self.optimizer).set_train()
        for _ in range(argument(self, "epochs", epochs, PositiveInt)):
            total, count = 0.0, 0
            for row in train_dataset.create_dict_iterator(num_epochs=1):
                loss = step(row["image"].astype(mstype.float32), row["label"].astype(mstype.int32))
                total, count = total + loss.asnumpy(), count + len(row["image"])
            self._loss = total / count
        return self.net_with_loss.backbone_network

    def get_train_loss(self) -> Any:
        return self._loss
