"""mindone's diffusers, beside Hugging Face's on the same tiny random weights.

    pip install --no-deps mindone==0.5.0
    pip install transformers==4.57.1 diffusers==0.35.2 omegaconf sentencepiece trampoline
    ms2torch run --api 2.7 tests/long/libraries/run_mindone_diffusers.py [NAME ...]

Each model's output and its gradient for the input are compared, and the pipeline's images.
"""

import json
import sys
import tempfile
from pathlib import Path

import diffusers as theirs
import mindone.diffusers as ours
import mindspore as ms
import numpy as np
import torch
import transformers

DRAW = np.random.default_rng(0)


def normal(*shape):
    return DRAW.standard_normal(shape, np.float32)


UNET = {"block_out_channels": (8, 16), "layers_per_block": 1, "sample_size": 8}
UNET |= {"down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D"), "cross_attention_dim": 16}
UNET |= {"up_block_types": ("CrossAttnUpBlock2D", "UpBlock2D"), "norm_num_groups": 4}
UNET |= {"attention_head_dim": 2}
VAE = {"block_out_channels": (8, 16), "norm_num_groups": 4}
VAE |= {
    "down_block_types": ("DownEncoderBlock2D",) * 2,
    "up_block_types": ("UpDecoderBlock2D",) * 2,
}
HEADS = {"num_attention_heads": 2, "attention_head_dim": 8, "num_layers": 2, "in_channels": 4}
JOINT = HEADS | {"joint_attention_dim": 16, "pooled_projection_dim": 12}
STEPS, TEXT = np.array([3, 500]), {"encoder_hidden_states": normal(2, 5, 16)}
POOLED = TEXT | {"pooled_projections": normal(2, 12), "timestep": np.float32([0.3, 0.9])}
#: The class, its configuration, its first input and its others.
MODELS = {
    "unet": ("UNet2DConditionModel", UNET, normal(2, 4, 8, 8), TEXT | {"timestep": STEPS}),
    "vae": ("AutoencoderKL", VAE, normal(2, 3, 16, 16), {}),
    "dit": (
        "DiTTransformer2DModel",
        HEADS | {"sample_size": 8, "out_channels": 8},
        normal(2, 4, 8, 8),
        {"timestep": STEPS, "class_labels": np.array([1, 7])},
    ),
    "sd3": (
        "SD3Transformer2DModel",
        JOINT | {"sample_size": 8, "caption_projection_dim": 16, "out_channels": 4},
        normal(2, 4, 8, 8),
        POOLED,
    ),
    "flux": (
        "FluxTransformer2DModel",
        JOINT | {"num_single_layers": 1, "axes_dims_rope": (2, 2, 4)},
        normal(2, 6, 4),
        POOLED | {"img_ids": abs(normal(6, 3)), "txt_ids": abs(normal(5, 3))},
    ),
    "pipeline": None,
}


def gap(found, expected):
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def compare_model(name, folder):
    kind, settings, x, others = MODELS[name]
    reference = getattr(theirs, kind)(**settings).eval()
    reference.save_pretrained(folder)
    model, leaf = getattr(ours, kind).from_pretrained(folder), torch.tensor(x, requires_grad=True)
    expected = reference(leaf, **{key: torch.tensor(value) for key, value in others.items()})[0]
    expected.square().sum().backward()

    def loss(first):
        output = model(first, **{key: ms.Tensor(value) for key, value in others.items()})[0]
        return output.square().sum(), output

    (_, output), gradient = ms.value_and_grad(loss, has_aux=True)(ms.Tensor(x))
    return gap(output.asnumpy(), expected.detach().numpy()), gap(
        gradient.asnumpy(), leaf.grad.numpy()
    )


def letter_tokenizer(folder):
    words = ["<|startoftext|>", "<|endoftext|>"]
    words += [letter + end for letter in "abcdefghijklmnopqrstuvwxyz" for end in ("", "</w>")]
    (vocabulary := Path(folder, "vocab.json")).write_text(
        json.dumps({w: i for i, w in enumerate(words)})
    )
    (merges := Path(folder, "merges.txt")).write_text("#version: 0.2\n")
    return transformers.CLIPTokenizer(vocabulary, merges, model_max_length=16)


def compare_pipeline(folder):
    text = transformers.CLIPTextConfig(54, 16, 24, 16, 1, 2, 16, bos_token_id=0, eos_token_id=1)
    reference = theirs.StableDiffusionPipeline(
        theirs.AutoencoderKL(**VAE).eval(),
        transformers.CLIPTextModel(text).eval(),
        letter_tokenizer(folder),
        theirs.UNet2DConditionModel(**UNET).eval(),
        theirs.DDIMScheduler(steps_offset=1, clip_sample=False),
        None,
        None,
        requires_safety_checker=False,
    )
    reference.save_pretrained(Path(folder, "saved"))
    pipeline = ours.StableDiffusionPipeline.from_pretrained(str(Path(folder, "saved")))
    noise, asked = normal(1, 4, 8, 8), {"num_inference_steps": 4, "output_type": "np"}
    found = pipeline("a red fox", latents=ms.Tensor(noise), **asked)[0]
    return (gap(found, reference("a red fox", latents=torch.tensor(noise), **asked)[0]),)


def main():
    for name in sys.argv[1:] or MODELS:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            gaps = compare_pipeline(folder) if name == "pipeline" else compare_model(name, folder)
        assert max(gaps) < 1e-3, (name, gaps)
        print(f"ok {name}: within {max(gaps):.1e}", flush=True)


if __name__ == "__main__":
    main()
