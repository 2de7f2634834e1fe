"""How fast mindone generates text, against Hugging Face's transformers with the same weights.

    ms2torch run --api 2.7 benchmarks/generating.py

It needs the packages of tests/long/libraries/run_mindone_transformers.py, and downloads the model.
"""

import argparse
import contextlib
import io

import mindone.transformers as ours
import mindspore as ms
import numpy as np
import torch
import transformers as theirs
from turns import Side, report, take_turns

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=11)
    given = parser.parse_args()
    chat = [{"role": "user", "content": "Why is the sky blue?"}]
    tokenizer = theirs.AutoTokenizer.from_pretrained(MODEL)
    ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="np")
    model = ours.LlamaForCausalLM.from_pretrained(MODEL, dtype=ms.float32)
    reference = theirs.LlamaForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    search = {"min_new_tokens": given.tokens, "max_new_tokens": given.tokens, "do_sample": False}

    def with_mindone() -> np.ndarray:
        with contextlib.redirect_stdout(io.StringIO()):  # It prints a line for each token.
            return model.generate(ms.Tensor(ids), **search).asnumpy()

    def with_transformers() -> np.ndarray:
        return reference.generate(torch.tensor(ids), **search).numpy()

    np.testing.assert_array_equal(with_mindone(), with_transformers())
    sides = {"mindone": Side(with_mindone), "transformers": Side(with_transformers)}
    title = f"{given.tokens} greedy tokens in float32"
    report(title, take_turns(sides, given.rounds), [("speed", "mindone", "transformers")])


if __name__ == "__main__":
    main()
