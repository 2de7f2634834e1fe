"""`ms2torch port FILE.mindir`: a module, its weights, and a comparison with the graph."""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch.fx.node import map_aggregate

from ms2torch.bridge import from_torch, to_torch
from ms2torch.capture.agreement import Scale, judge
from ms2torch.commands.port import projects
from ms2torch.commands.port.graphs.decompiling import Decompiler
from ms2torch.commands.port.output import Output
from ms2torch.core import context
from ms2torch.formats import torch_files
from ms2torch.formats.mindir import reading
from ms2torch.mindir import loading, tracing
from ms2torch.mindir.lowering.builder import RELEASE

_OBSERVED = """
import sys
sys.path.insert(0, ".")
import mindspore as ms, torch, model
from ms2torch.commands.port.weights import keys_of
net, state = model.Model(), torch.load("model.pt")
for key, parameter in keys_of(net):
    parameter.set_data(ms.from_torch(state[key]))
net(*ms.from_torch(torch.load(sys.argv[1])))
"""
_PORTED = """
import sys, torch
sys.modules.update(dict.fromkeys(["mindspore", "ms2torch", "ops_map"]))
sys.path.insert(0, ".")
import model
net = model.Model()
net.load_state_dict(torch.load("model.pt"))
with torch.no_grad():
    torch.save(net(*torch.load(sys.argv[1], "cpu")), sys.argv[2])
"""


def _tensors(value: Any) -> list[torch.Tensor]:
    found: list[Any] = []
    map_aggregate(value, found.append)
    return [x.cpu() for x in found if isinstance(x, torch.Tensor)]


def _verdict(output: Path, inputs: Path, wanted: list[torch.Tensor]) -> tuple[bool, str]:
    results = inputs.with_name("results")
    line = [sys.executable, "-B", "-c", _PORTED, str(inputs), str(results)]
    ended = subprocess.run(line, cwd=output, capture_output=True, text=True, errors="replace")
    if ended.returncode:
        return False, f"The port did not run: {ended.stderr.strip().splitlines()[-1]}"
    half = next((x.dtype for x in wanted if x.dtype in (torch.float16, torch.bfloat16)), None)
    pairs = zip(wanted, _tensors(torch.load(results)), strict=True)
    judgements = [judge(first, second, Scale(precision=half)) for first, second in pairs]
    worst = max(judgements, key=lambda each: (not each.same, each.error))
    word = "agrees with" if worst.same else "differs from"
    error = worst.note or f"The largest error is {worst.error:.1e}"
    return worst.same, f"On torch alone, the port {word} the graph for one set of inputs. {error}."


def port(source: Path, output: Path, force: bool) -> int:
    """Returns the exit status."""
    Output(source, output, force)  # It refuses a wrong folder before the work is done.
    context.set_context(mode=context.PYNATIVE_MODE)
    model = reading.read(source)
    graph, decompiler = loading.graph_of(model, source), Decompiler(loading.runnable(model, source))
    text, examples = decompiler.source(), tracing.examples_for(graph.placeholders())
    with tempfile.TemporaryDirectory() as name:
        project, inputs, driver = (Path(name, part) for part in ("project", "inputs", "run.py"))
        torch.save(examples, inputs)
        wanted = _tensors(to_torch([graph(*from_torch(examples))]))
        project.mkdir()
        (project / "model.py").write_text(text, encoding="utf-8")
        torch_files.write(project / "model.pt", decompiler.holder.state)
        driver.write_text(_OBSERVED, encoding="utf-8")
        command = shlex.join([str(driver), str(inputs)])
        done = projects.port(project, output, RELEASE.removesuffix(".0"), force, command)
        done.evidence = "a graph is written in its terms"
        print(done, flush=True)
        is_same, verdict = _verdict(output, inputs, wanted)
        done.write_summary(verdict)
    print(f"The network is model.Model, and model.pt is its state_dict.\n{verdict}")
    return int(not is_same)
