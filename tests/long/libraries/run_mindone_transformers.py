"""mindone's transformers, beside Hugging Face's on the same weights.

    pip install --no-deps mindone==0.5.0
    pip install transformers==4.57.1 diffusers==0.35.2 omegaconf sentencepiece trampoline
    ms2torch run --api 2.7 tests/long/libraries/run_mindone_transformers.py [--published] [NAME ...]

Logits and greedy and beam tokens are compared, and for a language model the gradients of full
fine-tuning with checkpointing. With --published the weights come from the Hugging Face hub;
otherwise each model is tiny and random, and nothing is downloaded.
"""

import argparse
import tempfile

import mindone.transformers as ours
import mindspore as ms
import numpy as np
import torch
import transformers as theirs
from mindone import peft

SMALL = {"vocab_size": 99, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = SMALL | {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
DECODER |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3}
WHISPER = SMALL | {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "init_std": 0.3}
WHISPER |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "max_source_positions": 20}
WHISPER |= {"decoder_start_token_id": 1, "begin_suppress_tokens": None}
T5 = SMALL | {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "decoder_start_token_id": 0}
GPT2 = SMALL | {"n_embd": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.3}
#: The class, a tiny configuration, and the published weights.
MODELS = {
    "llama": ("LlamaForCausalLM", DECODER, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "gpt2": ("GPT2LMHeadModel", GPT2, "distilbert/distilgpt2"),
    "t5": ("T5ForConditionalGeneration", T5, "google-t5/t5-small"),
    "whisper": ("WhisperForConditionalGeneration", WHISPER, "openai/whisper-tiny"),
    **{
        name.lower(): (f"{name}ForCausalLM", DECODER | {"head_dim": 8}, None)
        for name in ("Qwen2", "Mistral", "Mixtral", "Gemma2", "Granite", "Olmo2")
    },
}
#: mindone 0.5.0 gives these a cache that their own code cannot read, on any framework.
WITHOUT_CACHE = ("gpt2", "t5")


def pair(name, is_published, folder):
    kind, settings, source = MODELS[name]
    reference = getattr(theirs, kind)
    if not is_published:
        torch.manual_seed(0)
        reference(reference.config_class(**settings)).save_pretrained(source := folder)
    return (
        getattr(ours, kind).from_pretrained(source, dtype=ms.float32),
        reference.from_pretrained(source, dtype=torch.float32, attn_implementation="eager"),
    )


def inputs_for(config):
    draw = np.random.default_rng(0)
    if config.model_type == "whisper":
        shape = (1, config.num_mel_bins, 2 * config.max_source_positions)
        return {"input_features": draw.standard_normal(shape, np.float32)}
    ids = draw.integers(3, min(config.vocab_size, 5000), (2, 7))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def converted(arrays, convert):
    return {name: convert(array) for name, array in arrays.items()}


def gap(found, expected):
    expected = expected.detach().numpy()
    return float(np.abs(found.asnumpy() - expected).max() / np.abs(expected).max())


def compare_logits(model, reference, given):
    if reference.config.is_encoder_decoder:
        rows = len(next(iter(given.values())))
        given = given | {"decoder_input_ids": np.tile([1, 5, 9], (rows, 1))}
    found = model(**converted(given, ms.Tensor), return_dict=True, use_cache=False)[0]
    difference = gap(found, reference(**converted(given, torch.tensor)).logits)
    assert difference < 1e-4, difference
    return difference


def compare_tokens(model, reference, given, **search):
    search |= {"max_new_tokens": 12, "do_sample": False}
    found = model.generate(**converted(given, ms.Tensor), **search)
    expected = reference.generate(**converted(given, torch.tensor), **search)
    assert found.tolist() == expected.tolist(), (search, found, expected)


def compare_greedy_steps(model, reference, given):
    """mindone 0.5.0's Whisper lacks the base class that `generate` needs."""
    tokens = np.array([[reference.config.decoder_start_token_id]])
    for _ in range(8):
        step = given | {"decoder_input_ids": tokens}
        found = model(**converted(step, ms.Tensor), return_dict=True).logits[:, -1].argmax(-1)
        assert (
            found.tolist()
            == reference(**converted(step, torch.tensor)).logits[:, -1].argmax(-1).tolist()
        )
        tokens = np.hstack([tokens, found.asnumpy()[:, None]])


def check_sampling(model, given, use_cache):
    """From the likeliest token alone it is the greedy search."""

    def tokens(**search):
        search |= {"max_new_tokens": 8, "use_cache": use_cache}
        return model.generate(**converted(given, ms.Tensor), **search).tolist()

    assert tokens(do_sample=True, top_k=1) == tokens(do_sample=False)
    wild = {"do_sample": True, "top_p": 0.95, "temperature": 5.0}
    assert tokens(**wild) != tokens(**wild)


def loss_and_gradients(model, ids):
    def loss():
        return model(input_ids=ms.Tensor(ids), labels=ms.Tensor(ids), use_cache=False)[0]

    return ms.value_and_grad(loss, None, model.trainable_params())()


def compare_gradients(model, reference, ids):
    model.gradient_checkpointing_enable()
    _, gradients = loss_and_gradients(model.set_train(), ids)
    reference.train()(input_ids=torch.tensor(ids), labels=torch.tensor(ids)).loss.backward()
    expected = dict(reference.named_parameters(remove_duplicate=False))
    names = [name for name, _ in model.parameters_and_names()]
    weights = [expected[name.replace("embedding_table", "weight")] for name in names]
    difference = max(gap(g, w.grad) for g, w in zip(gradients, weights, strict=True))
    assert difference < 1e-3, difference
    return difference


def check_lora(model, ids):
    tuned = peft.get_peft_model(model, peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"]))
    weights = tuned.set_train().trainable_params()
    assert weights and all("lora" in weight.name for weight in weights)
    optimizer, losses = ms.nn.Adam(weights, 1e-3), []
    for _ in range(3):
        loss, gradients = loss_and_gradients(tuned, ids)
        optimizer(gradients)
        losses.append(float(loss))
    assert losses[0] > losses[1] > losses[2], losses


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--published", action="store_true")
    asked = parser.parse_args()
    for name in asked.names or [n for n in MODELS if MODELS[n][2] or not asked.published]:
        with tempfile.TemporaryDirectory() as folder:
            model, reference = pair(name, asked.published, folder)
        given = inputs_for(reference.config)
        figures = f"logits within {compare_logits(model, reference, given):.1e}"
        if name == "whisper":
            compare_greedy_steps(model, reference, given)
        else:
            use_cache = name not in WITHOUT_CACHE
            compare_tokens(model, reference, given, use_cache=use_cache)
            check_sampling(model, given, use_cache)
            # Its Llama reorders the beams' cache into a tuple, which it then cannot read.
            compare_tokens(
                model, reference, given, num_beams=3, use_cache=use_cache and name != "llama"
            )
        if name == "llama":
            figures += f", gradients {compare_gradients(model, reference, given['input_ids']):.1e}"
            check_lora(model, given["input_ids"])
        print(f"ok {name}: {figures}", flush=True)


if __name__ == "__main__":
    main()
