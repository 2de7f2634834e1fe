"""mindformers 1.3.2 and 2.1.0: a small Llama and a small mixture of experts train and generate.

    pip install --no-deps mindformers==1.3.2 mindpet==1.0.4
    pip install transformers sentencepiece ftfy jieba rouge_chinese nltk pyarrow pandas astunparse
    pip install tiktoken setproctitle tensorboardX deprecated psutil requests opencv-python-headless
    pip install datasets pillow
    ms2torch run --api 2.4 tests/long/libraries/run_mindformers.py

    pip install --no-deps mindformers==2.1.0 mindpet==1.0.4
    pip install transformers sentencepiece ftfy jieba rouge_chinese nltk pyarrow pandas astunparse
    pip install tiktoken setproctitle tensorboardX deprecated psutil requests opencv-python-headless
    pip install datasets pillow
    ms2torch run --api 2.10 tests/long/libraries/run_mindformers.py

Each model takes the random weights of its twin in Hugging Face's transformers: Llama, Mixtral, and
for 2.1.0 also Qwen3-MoE. Losses, gradients and greedy tokens are compared with the twin's, in
float32. Nothing is downloaded. The names of checks may be given, to run only those.
`sharded_trainer` runs only when it is named, under `ms2torch run --nproc 2`.
"""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

os.chdir(tempfile.mkdtemp())  # mindformers writes its logs and checkpoints where it is run.

# ruff: noqa: E402
import mindformers
import mindspore as ms
import numpy as np
import torch
import transformers
import yaml
from mindformers import LlamaConfig, LlamaForCausalLM

from ms2torch.core.hardware.residence import is_spread

IS_OLD = mindformers.__version__.startswith("1.")
LENGTH, VOCABULARY, EXPERTS, NEW_TOKENS, RATE = 16, 96, 4, 8, 1e-3
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 48,
    "rms_norm_eps": 1e-5,
    "pad_token_id": 0,
    "eos_token_id": VOCABULARY - 1,
}
LAYERS = {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
ROWS = np.random.RandomState(0).randint(1, VOCABULARY - 1, (8, LENGTH + 1)).astype(np.int32)
PROMPTS = [ROWS[0, :5].tolist(), ROWS[1, :3].tolist()]


def twin(kind, **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, **SIZES, **LAYERS, initializer_range=0.2, rope_theta=10000.0, **settings
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():
        if "norm" in name:
            torch.nn.init.uniform_(weight, 0.5, 1.5)
    return model


def twins_loss(model, rows):
    tokens = torch.from_numpy(rows).long()
    logits = model(tokens[:, :-1]).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


def twins_tokens(model):
    found = [model.generate(torch.tensor([p]), max_new_tokens=NEW_TOKENS) for p in PROMPTS]
    return [row[0].tolist() for row in found]


def in_llamas_terms(tensors, infers=False):
    """The twin's weights or gradients, under the names of mindformers' Llama."""
    renamed = {
        "embed_tokens.weight": "tok_embeddings.embedding_weight",
        "model.norm.": "model.norm_out.",
        "input_layernorm": "attention_norm",
        "post_attention_layernorm": "ffn_norm",
        "mlp.gate_proj": "feed_forward.w1",
        "mlp.down_proj": "feed_forward.w2",
        "mlp.up_proj": "feed_forward.w3",
        "mlp.gate.": "feed_forward.router.dense.",
        **{f"self_attn.{part}_proj": f"attention.w{part}" for part in "qkvo"},
    }
    found = {}
    for name, tensor in tensors.items():
        for old, new in renamed.items():
            name = name.replace(old, new)
        layer, _, stacked = name.partition("mlp.experts.")
        parts = {"gate_up_proj": ("w1", "w3"), "down_proj": ("w2",)}.get(stacked)
        if parts is None:
            found[name] = tensor
            continue
        for part, matrices in zip(parts, tensor.chunk(len(parts), 1), strict=True):
            found[f"{layer}feed_forward.ffn.{part}.weight"] = matrices.mT if infers else matrices
    return found


def load(model, weights):
    for parameter in model.get_parameters():
        if parameter.name in weights:
            parameter.set_data(ms.Tensor(weights.pop(parameter.name).detach().numpy().copy()))
    assert not weights, f"{list(weights)} are none of {list(model.parameters_dict())}"
    return model


def llama(original, **settings):
    if original.config.model_type == "mixtral":
        # No expert is full, and there is no loss for their balance.
        settings["moe_config"] = mindformers.modules.transformer.MoEConfig(
            *(EXPERTS, float(EXPERTS), 1e-30, 2), routing_policy="TopkRouterV2"
        )
    floats = ("compute_dtype", "param_init_type", "rotary_dtype")
    config = LlamaConfig(
        **SIZES,
        **dict.fromkeys(floats, "float32"),
        batch_size=2,
        num_layers=2,
        num_heads=4,
        n_kv_heads=2,
        **{"seq_length": LENGTH, "block_size": 4, "num_blocks": 32, **settings},
    )
    weights = in_llamas_terms(dict(original.named_parameters()), config.use_past)
    return load(LlamaForCausalLM(config), weights)


def largest_error(found, wanted):
    """Relative to the largest value that is wanted."""
    found, wanted = np.asarray(found), np.asarray(wanted)
    return float(np.abs(found - wanted).max() / np.abs(wanted).max())


def expect(title, error, limit=1e-4):
    print(f"{'agrees' if error <= limit else 'DIFFERS'}: {title}: {error:.1e}", flush=True)
    if not error <= limit:
        FAILURES.append(title)


def compare_gradients(title, original, model, loss_of, in_its_terms):
    wanted = twins_loss(original, ROWS[:2])
    names, weights = zip(*original.named_parameters(), strict=True)
    slopes = in_its_terms(dict(zip(names, torch.autograd.grad(wanted, weights), strict=True)))
    own = [weight for weight in model.set_train().get_parameters() if weight.name in slopes]
    loss, gradients = ms.value_and_grad(loss_of, None, own)(ms.Tensor(ROWS[:2]))
    expect(f"{title}, loss", largest_error(loss.asnumpy(), wanted.item()))
    pairs = zip(own, gradients, strict=True)
    errors = [largest_error(gradient.asnumpy(), slopes[w.name]) for w, gradient in pairs]
    expect(f"{title}, {len(errors)} gradients", max(errors))


def compare_tokens(title, original, model):
    width = max(map(len, PROMPTS))
    padded = [prompt + [0] * (width - len(prompt)) for prompt in PROMPTS]
    wrong = 0
    for _ in range(2):  # The second time, mindformers counts on the graphs of the first.
        found = model.set_train(False).generate(padded, max_new_tokens=NEW_TOKENS, do_sample=False)
        pairs = zip(found, twins_tokens(original), strict=True)
        wrong += sum(list(row[: len(wanted)]) != wanted for row, wanted in pairs)
    expect(f"{title}, rows of tokens that differ", wrong, 0)


def mixtral():
    return twin("mixtral", num_local_experts=EXPERTS, num_experts_per_tok=2)


def gradients():
    for original in (twin("llama"), mixtral()):
        for flash in (False, True):
            model = llama(original, use_flash_attention=flash)
            title = f"{original.config.model_type}, flash attention {flash}"
            compare_gradients(title, original, model, model, in_llamas_terms)


def generation():
    ms.set_context(mode=ms.GRAPH_MODE)
    for original in (twin("llama"), mixtral()):
        kind = original.config.model_type
        compare_tokens(f"{kind}, no cache", original, llama(original))
        for is_dynamic in (False, True):
            model = llama(original, use_past=True, use_flash_attention=True, is_dynamic=is_dynamic)
            compare_tokens(f"{kind}, paged cache, dynamic {is_dynamic}", original, model)


class Losses(ms.train.Callback):
    def __init__(self):
        self.values = []

    def on_train_step_end(self, run_context):
        self.values.append(float(run_context.original_args().net_outputs[0]))


def twins_losses(model):
    optimizer = torch.optim.AdamW(model.parameters(), RATE, (0.9, 0.999), 1e-8, weight_decay=0)
    losses = []
    for step, rows in enumerate(np.split(ROWS, len(ROWS) // 2) * 2, 1):
        if IS_OLD:  # Its optimizer does not correct the moments' bias.
            root = (1 - 0.999**step) ** 0.5
            optimizer.param_groups[0].update(lr=RATE * (1 - 0.9**step) / root, eps=1e-8 / root)
        optimizer.zero_grad()
        losses.append(twins_loss(model, rows))
        losses[-1].backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return [loss.item() for loss in losses]


def train_with_trainer(original, parts=1, **sharding):
    """Two epochs, which also save checkpoints. A step adds up the gradients of `parts` batches."""
    ms.set_context(mode=ms.GRAPH_MODE, device_target="Ascend")
    arguments = mindformers.TrainingArguments(
        output_dir=f"output_{original.config.model_type}",
        num_train_epochs=2,
        per_device_train_batch_size=2 // parts,
        gradient_accumulation_steps=parts,
        learning_rate=RATE,
        lr_scheduler_type="constant_with_warmup",
        weight_decay=0.0,
        loss_scale_value=1,
        save_steps=3,
        save_total_limit=2,
        sink_size=1,
        **sharding,
    )
    rows = ms.dataset.NumpySlicesDataset({"input_ids": ROWS}, shuffle=False).batch(2)
    cuts = mindformers.modules.transformer.TransformerOpParallelConfig(
        model_parallel=sharding.get("model_parallel", 1)
    )
    model, losses = llama(original, use_flash_attention=True, parallel_config=cuts), Losses()
    trainer = mindformers.Trainer(
        arguments, "text_generation", model, train_dataset=rows, callbacks=[losses]
    )
    trainer.train()
    title = f"{original.config.model_type}, Trainer, {parts} parts"
    expect(
        f"{title}, {len(losses.values)} losses",
        largest_error(np.divide(losses.values, parts), twins_losses(original)),
    )
    saved = sorted(Path(arguments.output_dir).rglob("*.ckpt"), key=os.path.getmtime)
    weight = ms.load_checkpoint(str(saved[-1]))["lm_head.weight"].asnumpy()
    assert is_spread(model.model.layers[0].attention.wq.weight) == bool(sharding)
    expect(
        f"{title}, a saved weight", largest_error(weight, original.lm_head.weight.detach()), 1e-3
    )


def llama_trainer():
    train_with_trainer(twin("llama"))


def accumulating_trainer():
    """mindformers accumulates only in this mode, which needs a group."""
    os.environ.update(RANK_SIZE="1", MASTER_PORT="0")
    ms.communication.init()
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", full_batch=True)
    train_with_trainer(twin("llama"), parts=2)


def sharded_trainer():
    ms.communication.init()
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", full_batch=True)
    train_with_trainer(twin("llama"), use_parallel=True, model_parallel=2, parallel_mode=1)


def mixtral_trainer():
    train_with_trainer(mixtral())


def qwen(run_mode, **sections):
    """The twin, and the settings of a model that starts from the twin's saved folder."""
    sizes = {"num_experts": EXPERTS, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
    original = twin(
        "qwen3_moe", **sizes, head_dim=8, norm_topk_prob=True, max_position_embeddings=64
    )
    folder = os.path.abspath(f"qwen_{run_mode}")
    original.save_pretrained(folder)
    floats = "compute_dtype layernorm_compute_dtype softmax_compute_dtype rotary_dtype params_dtype"
    model_config = dict.fromkeys([*floats.split(), "router_dense_type"], "float32")
    model_config |= {**sizes, "seq_length": LENGTH, "rope_theta": 10000.0, "num_blocks": 16}
    settings = dict(
        run_mode=run_mode,
        use_legacy=False,
        use_parallel=False,
        seed=0,
        output_dir="./output",
        pretrained_model_dir=folder,
        load_ckpt_format="safetensors",
        trainer={"type": "CausalLanguageModelingTrainer", "model_name": "qwen3_moe"},
        model={"model_config": model_config | sections.pop("model_config", {})},
        context={"mode": 0},
        parallel={},
        parallel_config={"data_parallel": 1, "model_parallel": 1},
        **sections,
    )
    Path(f"{folder}.yaml").write_text(yaml.safe_dump(settings))
    config = mindformers.MindFormerConfig(f"{folder}.yaml")
    mindformers.build_context(config)
    return original, config


def qwen_generation():
    original, config = qwen("predict")
    config.model.pretrained_model_dir = config.pretrained_model_dir
    model = mindformers.models.build_network(config.model)
    model.load_weights(config.pretrained_model_dir)
    compare_tokens("qwen3_moe, paged cache", original, model)


def qwen_trainer():
    columns = {
        "input_ids": ROWS[:, :-1],
        "labels": ROWS[:, 1:],
        "loss_mask": np.ones((len(ROWS), LENGTH), np.int32),
        "position_ids": np.tile(np.arange(LENGTH, dtype=np.int32), (len(ROWS), 1)),
    }
    original, config = qwen(
        "finetune",
        model_config={
            "use_flash_attention": True,
            "routed_scaling_factor": 1.0,
            "qkv_concat": True,
            "moe_grouped_gemm": True,
            "input_sliced_sig": True,
            "hidden_dropout": 0.0,
            "moe_aux_loss_coeff": 0.0,
            "moe_router_pre_softmax": True,
        },
        auto_trans_ckpt=True,
        runner_config={"epochs": 2, "batch_size": 2, "sink_mode": True, "sink_size": 1},
        optimizer={"type": "AdamW", "betas": [0.9, 0.999], "eps": 1e-8, "weight_decay": 0.0},
        lr_schedule={
            "type": "ConstantWarmUpLR",
            "learning_rate": RATE,
            "warmup_steps": 0,
            "total_steps": -1,
        },
        runner_wrapper={"type": "MFTrainOneStepCell", "scale_sense": 1.0, "use_clip_grad": True},
        train_dataset_task={"type": "CausalLanguageModelDataset"},
        train_dataset={"construct_args_key": list(columns), "input_columns": list(columns)},
        callbacks=[{"type": "MFLossMonitor"}],
    )
    rows, losses = ms.dataset.NumpySlicesDataset(columns, shuffle=False).batch(2), Losses()
    mindformers.Trainer(config, train_dataset=rows, callbacks=[losses]).train()
    error = largest_error(losses.values, twins_losses(original))
    expect(f"qwen3_moe, Trainer, {len(losses.values)} losses", error)


FAILURES = []
CHECKS = [gradients, generation, llama_trainer, accumulating_trainer, mixtral_trainer]
CHECKS += [] if IS_OLD else [qwen_generation, qwen_trainer]


def fails(check):
    """Each has its own process, since mindformers keeps its mode in the environment."""
    process = multiprocessing.get_context("fork").Process(
        target=lambda: (check(), sys.exit(bool(FAILURES)))
    )
    process.start()
    process.join()
    return process.exitcode != 0


if __name__ == "__main__":
    chosen = [
        check for check in [*CHECKS, sharded_trainer] if check.__name__ in sys.argv[1:]
    ] or CHECKS
    failed = [check.__name__ for check in chosen if fails(check)]
    sys.exit(f"These checks failed: {failed}" if failed else 0)
