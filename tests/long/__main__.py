"""The runs that are too long for CI, or need a checkout, real MindSpore or a device."""

import argparse
import ast
import runpy
import sys
from pathlib import Path

RUNS = (
    "ascend catalog differential fused-sweep fuzz gpu hosts libraries mindir official-models "
    "pangu planted-faults ported-calls ported-models ported-networks ported-programs "
    "ported-projects public-projects release-names reported-faults tutorials zoo"
)


def summary(run):
    """The first line of its docstring, which is read without importing torch."""
    path = Path(__file__).with_name(run.replace("-", "_"))
    path = path / "__main__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.get_docstring(ast.parse(path.read_bytes())).partition("\n")[0]


parser = argparse.ArgumentParser("python -m tests.long", description=__doc__)
runs = parser.add_subparsers(dest="run", required=True, metavar="RUN")
for name in RUNS.split():
    runs.add_parser(name, help=summary(name), add_help=False)
chosen = parser.parse_args(sys.argv[1:2]).run
del sys.argv[1]
runpy.run_module(f"tests.long.{chosen.replace('-', '_')}", run_name="__main__", alter_sys=True)
