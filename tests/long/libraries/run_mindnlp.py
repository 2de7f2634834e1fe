"""mindnlp, beside Hugging Face's transformers on the same tiny random weights.

    pip install --no-deps mindnlp==0.4.1
    pip install transformers==4.44.2 pytest==7.2.0 addict datasets evaluate sentencepiece
    pip install --no-deps pyctcdecode pygtrie
    ms2torch run --api 2.5 tests/long/libraries/run_mindnlp.py [NAME ...]

Logits, greedy and beam tokens, and the losses of three steps of AdamW are compared. Its Trainer
must then take the same three steps.
"""

import sys
import tempfile

import mindnlp.transformers as ours
import mindspore as ms
import numpy as np
import torch
import transformers as theirs
from mindnlp.core import optim, value_and_grad
from mindnlp.engine import Trainer, TrainingArguments

SMALL = {"vocab_size": 99, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
BODY = SMALL | {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
BODY |= {"num_attention_heads": 4, "initializer_range": 0.3}
DECODER = BODY | {"num_key_value_heads": 2}
GPT2 = SMALL | {"n_embd": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.3}
GPT2 |= {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
T5 = SMALL | {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "decoder_start_token_id": 0}
MODELS = {
    "llama": ("LlamaForCausalLM", DECODER),
    "qwen2": ("Qwen2ForCausalLM", DECODER),
    "gpt2": ("GPT2LMHeadModel", GPT2),
    "t5": ("T5ForConditionalGeneration", T5 | {"dropout_rate": 0}),
    "bert": (
        "BertForMaskedLM",
        BODY | {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0},
    ),
}
IDS = np.random.default_rng(0).integers(3, 99, (2, 7))
RATE = 1e-3


def compare_inference(model, reference):
    found = model(ms.Tensor(IDS), labels=ms.Tensor(IDS)).logits.asnumpy()
    expected = reference(torch.tensor(IDS), labels=torch.tensor(IDS)).logits.detach().numpy()
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
    for beams in (1, 3) if reference.config.model_type != "bert" else ():
        search = {"max_new_tokens": 10, "num_beams": beams}
        tokens = model.generate(ms.Tensor(IDS), **search).tolist()
        assert tokens == reference.generate(torch.tensor(IDS), **search).tolist(), search


def reference_losses(reference):
    optimizer = torch.optim.AdamW(reference.train().parameters(), RATE, weight_decay=0)
    for _ in range(4):
        optimizer.zero_grad()
        loss = reference(torch.tensor(IDS), labels=torch.tensor(IDS)).loss
        loss.backward()
        optimizer.step()
        yield loss.item()


def loss_of(model):
    return model(ms.Tensor(IDS), labels=ms.Tensor(IDS)).loss


def own_losses(model):
    optimizer = optim.AdamW(model.train().parameters(), RATE, weight_decay=0)
    step = value_and_grad(lambda: loss_of(model), tuple(model.parameters()))
    for _ in range(4):
        optimizer.zero_grad()
        loss = step()
        optimizer.step()
        yield loss.item()


def loss_after_trainer(model, folder):
    pairs = [(row, row) for row in IDS] * 3
    rows = ms.dataset.GeneratorDataset(pairs, ["input_ids", "labels"], shuffle=False)
    plain = {"lr_scheduler_type": "constant", "max_grad_norm": 0, "save_strategy": "no"}
    plain |= {"per_device_train_batch_size": len(IDS), "disable_tqdm": True}
    settings = TrainingArguments(folder, learning_rate=RATE, num_train_epochs=1, **plain)
    Trainer(model, settings, train_dataset=rows).train()
    return loss_of(model).item()


def main():
    for name in sys.argv[1:] or MODELS:
        kind, settings = MODELS[name]
        torch.manual_seed(0)
        config = getattr(theirs, kind).config_class(**settings, attn_implementation="eager")
        reference = getattr(theirs, kind)(config).eval()
        with tempfile.TemporaryDirectory() as folder:
            reference.save_pretrained(folder)
            model = getattr(ours, kind).from_pretrained(folder)
            compare_inference(model, reference)
            expected = list(reference_losses(reference))
            found = [
                *own_losses(model),
                loss_after_trainer(type(model).from_pretrained(folder), folder),
            ]
        difference = np.abs(np.divide(found, [*expected, expected[-1]]) - 1).max()
        assert difference < 1e-3, (name, found, expected)
        print(f"ok {name}: losses within {difference:.1e}", flush=True)


if __name__ == "__main__":
    main()
