"""Python imports this at start-up in every process under `ms2torch run`."""

import importlib.util
import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]


class _NotInstalled:
    """In another interpreter, real MindSpore must not silently run in ms2torch's place."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "mindspore":
            raise ImportError(
                f"`ms2torch run` reached {sys.executable}, where ms2torch is not installed.\n"
                "  Install ms2torch there, or start the program with plain `python`."
            )


if importlib.util.find_spec("ms2torch") is None:
    sys.meta_path.insert(0, _NotInstalled())
else:
    importlib.import_module("ms2torch.commands.run").start_process()

# The interpreter may have a sitecustomize of its own, which this file has hidden.
_ours = sys.modules.pop("sitecustomize")
if importlib.util.find_spec("sitecustomize") is None:
    sys.modules["sitecustomize"] = _ours
else:
    importlib.import_module("sitecustomize")
