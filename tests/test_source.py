"""Rules about the source itself."""

import re

import pytest

from ms2torch.commands import generate, listing
from ops_map.generations import CHANGES
from ops_map.registry import primitive
from tests.support import ROOT


def test_generated_primitives_are_fresh():
    found = {path.name: path.read_text() for path in generate.FOLDER.glob("*.py")}
    assert found == generate.files(), "run: python -m ms2torch.commands.generate"


def test_the_docs_tables_are_fresh():
    assert generate.TABLE.read_text(encoding="utf-8") == listing.as_markdown()
    page = (ROOT / "docs/differences.md").read_text(encoding="utf-8")
    for call, old, new, (major, minor) in CHANGES.values():
        assert f"| {call} | {old} | {new} | {major}.{minor} |" in page


def test_private_torch_apis_stay_in_one_module():
    private = re.compile(r"""(?<![\w"'])torch(\.\w+)*\._[a-zA-Z]|from torch\S* import _""")
    sources = [*ROOT.glob("ms2torch/**/*.py"), *ROOT.glob("ops_map/*.py")]
    assert [path.name for path in sources if private.search(path.read_text())] == [
        "torch_private.py"
    ]


def test_only_the_table_reads_the_release():
    read = re.compile(r"environment\.release\b(?! = )")
    sources = [*ROOT.glob("ms2torch/**/*.py"), *ROOT.glob("ops_map/*.py")]
    assert [path.name for path in sources if read.search(path.read_text())] == ["generations.py"]


def test_a_duplicate_registration_raises():
    with pytest.raises(ValueError, match="Add is registered twice"):
        primitive("Add")(lambda x: x)
