"""A small GPT from `parallel._transformer`, with real MindSpore's loss and gradients.

To record it again, run `python -m tests.recorded.language_model` with MindSpore 2.6. A later
release lacks the package, and needs 2.6's `mindspore/parallel` folder as the argument.
"""

import json
import sys
import zlib
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_suffix(".json")


def results(ms, parts, is_post):
    encoder = parts.TransformerEncoder(2, 2, 8, 16, 4, 2, 0.0, 0.0, post_layernorm_residual=is_post)
    whole = parts.Transformer(8, 2, 16, 4, 3, 1, 1, 2, 0.0, 0.0, post_layernorm_residual=is_post)
    for name, weight in [
        *encoder.parameters_and_names(),
        *[(p.name, p) for p in whole.get_parameters()],
    ]:
        draws = np.random.RandomState(zlib.crc32(name.encode())).randn(*weight.shape)
        weight.set_data(ms.Tensor(np.float32(draws / 4 + name.endswith("gamma"))))
    x = ms.Tensor(np.float32(np.random.RandomState(0).randn(2, 4, 8)))
    kept = ms.Tensor(np.float32([[1, 1, 1, 1], [1, 1, 1, 0]]))
    labels = ms.Tensor(np.int32([0, 1, 2, 3, 4, 5, 6, -1]))
    mask, criterion = parts.AttentionMask(4)(kept), parts.CrossEntropyLoss()

    def loss(x):
        return criterion(encoder(x, mask)[0].reshape(8, 8), labels, kept.reshape(8))

    value, slope = ms.value_and_grad(loss)(x)
    found = {"mask": mask, "loss": value, "slope": slope[:, 0]}
    found["decoded"] = whole(x, mask, x[:, 1:], mask[:, :3, :3], mask[:, :3])[0][:, -1]
    return {key: np.round(t.asnumpy().astype(float), 5).tolist() for key, t in found.items()}


if __name__ == "__main__":
    import mindspore

    mindspore.parallel.__path__ += sys.argv[1:]
    from mindspore.parallel import _transformer

    _transformer.layers._Linear.shard = lambda *_, **__: None  # It changes no value.
    values = {str(is_post): results(mindspore, _transformer, is_post) for is_post in (False, True)}
    RECORDING.write_text(json.dumps({"version": 1, "values": values}) + "\n")
