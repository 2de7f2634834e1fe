"""The names of the kernels and the TorchAir converters in a wheel of torch-npu."""

import ast
import zipfile

import yaml

_KERNELS = "torch_npu/csrc/aten/npu_native_functions_by_codegen.yaml"
_CONVERTERS = "torch_npu/dynamo/torchair/_ge_concrete_graph/"


def _kernels(wheel):
    table = yaml.safe_load(wheel.read(_KERNELS))
    for entry in table["supported"] + table["autograd"]:
        name = (entry if isinstance(entry, str) else entry["func"]).partition("(")[0]
        yield f"aten.{name}" if "." in name else f"aten.{name}.default"


def _converters(source):
    """Most converters are there only to raise."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef):
            first = next((line for line in node.body if not isinstance(line, ast.Expr)), None)
            for mark in node.decorator_list if not isinstance(first, ast.Raise) else ():
                if isinstance(mark, ast.Call) and "register_fx_node" in ast.unparse(mark.func):
                    yield ast.unparse(mark.args[0]).removeprefix("torch.ops.")


def names_in(path):
    with zipfile.ZipFile(path) as wheel:
        files = [n for n in wheel.namelist() if n.startswith(_CONVERTERS) and n.endswith(".py")]
        converters = {name for file in files for name in _converters(wheel.read(file))}
        return {
            "release": path.name.split("-")[1],
            "kernels": sorted(set(_kernels(wheel))),
            "converters": sorted(n for n in converters if n.startswith(("aten.", "prims."))),
        }
