"""Rules about the source itself."""

import re

import pytest

from ms2torch.commands import generate
from ops_map.registry import primitive
from tests.support import ROOT


def test_generated_primitives_are_fresh():
    found = {path.name: path.read_text() for path in generate.FOLDER.glob("*.py")}
    assert found == generate.files(), "run: python -m ms2torch.commands.generate"


def test_private_torch_apis_stay_in_one_module():
    private = re.compile(r"""(?<![\w"'])torch(\.\w+)*\._[a-zA-Z]|from torch\S* import _""")
    sources = [*ROOT.glob("ms2torch/**/*.py"), *ROOT.glob("ops_map/*.py")]
    assert [path.name for path in sources if private.search(path.read_text())] == [
        "torch_private.py"
    ]


def test_a_duplicate_registration_raises():
    with pytest.raises(ValueError, match="Add is registered twice"):
        primitive("Add")(lambda x: x)
