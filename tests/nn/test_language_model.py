import json

import numpy as np
import pytest

import ms2torch as ms
from ms2torch.parallel import _transformer
from ms2torch.parallel._transformer import encoder
from tests.recorded import language_model

RECORDED = json.loads(language_model.RECORDING.read_text())["values"]


@pytest.mark.parametrize("is_post", [False, True])
def test_loss_and_gradient_are_mindspores_to_float16s_precision(is_post):
    for key, got in language_model.results(ms, _transformer, is_post).items():
        want = np.array(RECORDED[str(is_post)][key])
        np.testing.assert_allclose(np.array(got), want, 2e-3, 1e-3, err_msg=key)
        assert np.shape(got) == want.shape


def test_a_cached_step_gives_what_the_whole_sequence_does():
    layer = encoder.TransformerEncoderLayer(1, 8, 16, 2, 3, use_past=True)
    x, mask = ms.ops.randn(1, 3, 8), encoder.AttentionMask(3)(ms.ops.ones((1, 3)))
    whole, _ = layer(x, mask, ms.Tensor([False]), ms.Tensor([2]))
    layer.attention.is_first_iteration = False
    last, _ = layer(x[:, 2:], None, ms.Tensor([True]), ms.Tensor([2]))
    np.testing.assert_allclose(last.asnumpy(), whole[:, 2:].asnumpy(), atol=1e-3)
