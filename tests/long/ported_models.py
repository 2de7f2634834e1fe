"""How much of LeNet, ResNet-50, BERT and Llama is plain torch after `port --observe`.

    python -m tests.long ported-models ZOO_CHECKOUT [--mindone FOLDER] [-k NAME] [--keep FOLDER]

FOLDER holds the package `mindone` 0.5.0, whose requirements are in `libraries`. A tensor call is
one that the model's file makes of torch or of a helper while the network runs. A subclass of a
torch layer is a helper, and operators that stay operators are not counted. Each port must agree
with its original, have 90% of its calls plain, and compile whole. Their places are counted too.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support import cli, python

BERT = """(config := src.bert_model.BertConfig(8, 99, 32, 2, 4, 48), src.bert_model.BertModel(
config, False))[1], ints(99, 2, 8).astype(ms.int32), ints(2, 2, 8).astype(ms.int32),
ints(2, 2, 8).astype(ms.int32)"""
LLAMA_FILE = "mindone.transformers.models.llama.modeling_llama"
LLAMA = f"""{LLAMA_FILE}.LlamaModel({LLAMA_FILE}.LlamaConfig(99, 32, 48, 2, 4, 2, use_cache=False,
return_dict=False, attn_implementation="eager")), ints(99, 2, 8), ints(1, 2, 8) + 1"""
#: The project, the model's module, and the network with its inputs.
MODELS = {
    "LeNet": ("cv/lenet", "src.lenet", "src.lenet.LeNet5(10), floats(2, 1, 32, 32)"),
    "ResNet-50": ("cv/resnet", "src.resnet", "src.resnet.resnet50(10), floats(2, 3, 64, 64)"),
    "BERT": ("nlp/bert", "src.bert_model", BERT),
    "Llama": (None, LLAMA_FILE, LLAMA),
}
RUN = """
import numpy as np, mindspore as ms, {module}
def floats(*shape):
    return ms.Tensor(np.random.rand(*shape), ms.float32)
def ints(below, *shape):
    return ms.Tensor(np.random.randint(0, below, shape))
net, *inputs = ({code})
net(*inputs)
"""
COUNT = """
import json, sys, torch
sys.modules.update(dict.fromkeys(["mindspore", "ms2torch", "ops_map"]))
import {module} as model, {module}
ms = torch
floats = lambda *shape: torch.rand(shape)
ints = lambda below, *shape: torch.randint(below, shape)
net, *inputs = ({code})
calls = []

def note(frame, event, function):
    caller = frame.f_back if event == "call" else frame
    if event not in ("call", "c_call") or caller.f_code.co_filename != model.__file__:
        return
    if event == "call":
        is_layer = frame.f_code.co_name == "_wrapped_call_impl"
        kind = type(frame.f_locals.get("self"))
        home = kind.__module__ if is_layer else frame.f_globals["__name__"]
        name = kind.__name__ if is_layer else frame.f_code.co_name
    else:
        home = function.__module__ or type(function.__self__).__module__
        name = function.__name__
    if home.startswith(("torch", "port_support")) and name not in ("careful", "__getattr__"):
        place = f"{{caller.f_code.co_qualname}} {{caller.f_lasti}}"
        calls.append((place, home.startswith("port_support") and name))

sys.setprofile(note)
eager = net(*inputs)
sys.setprofile(None)
torch.testing.assert_close(torch.compile(net, fullgraph=True)(*inputs), eager, atol=1e-4, rtol=1e-3)
print(json.dumps(calls))
"""


def check(name, source, scratch):
    _, module, code = MODELS[name]
    project, code = scratch / "project", code.replace("\n", " ")
    if name == "Llama":
        shutil.copytree(source / "mindone", project / "mindone")
        options = ["--api", "2.7", "--only", f"{module}.LlamaModel"]
    else:
        shutil.copytree(source, project)
        options = ["--api", "1.3"]
    (project / "run.py").write_text(RUN.format(module=module, code=code))
    options += ["--observe", "run.py", "--verify", code]
    variables = {"PYTHONPATH": os.getenv("PYTHONPATH")}
    done = cli("port", "project", "-o", "port", *options, cwd=scratch, **variables)
    assert done.returncode == 0, done.stdout[-800:] + done.stderr[-1500:]
    count = COUNT.format(module=module, code=code.replace(".astype", ".to"))
    ended = python("-c", count, cwd=scratch / "port", **variables)
    assert ended.returncode == 0, ended.stderr[-2500:]
    calls = json.loads(ended.stdout.splitlines()[-1])
    helpers, places = {place: name for place, name in calls if name}, dict(calls)
    plain = sum(not name for _, name in calls)
    result = (
        f"{plain} of {len(calls)} calls are plain, and {len(places) - len(helpers)} of "
        f"{len(places)} places. The helpers: {sorted(helpers.values())}"
    )
    assert plain >= 0.9 * len(calls), result
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--mindone", type=Path)
    parser.add_argument("-k", default="", help="A part of a model's name.")
    parser.add_argument("--keep", type=lambda text: Path(text).absolute(), help="Keep each port.")
    given, failed = parser.parse_args(), 0
    for name, (project, _, _) in MODELS.items():
        source = given.checkout / "model_zoo/official" / project if project else given.mindone
        if source is None or given.k not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            (scratch := (given.keep or Path(folder)) / name).mkdir(parents=True)
            try:
                result = check(name, source, scratch)
            except AssertionError as error:
                failed, result = failed + 1, f"FAILED\n{error}"
        print(f"{name}: {result}", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
