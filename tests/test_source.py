"""Rules about the source itself."""

import inspect
import json
import lzma
import re
from collections import Counter
from pathlib import Path

import pytest

import ms2torch as ms
from ms2torch.commands import generate
from ms2torch.ops.operations.instances import Instance
from ops_map.generations import CHANGES
from ops_map.registry import primitive
from tests.long.differential import judging
from tests.ops.records import SPELLINGS, public
from tests.support import ROOT

SOURCES = [*ROOT.glob("ms2torch/**/*.py"), *ROOT.glob("ops_map/**/*.py")]


def public_functions():
    """The functions of each place that an operation can declare a name in."""
    found = {}
    for place in ("ops", "Tensor", "mint", "mint.nn.functional", "mint.linalg", "numpy"):
        owner = public(place)
        for name in getattr(owner, "__all__", None) or dir(owner):
            value = getattr(owner, name)
            if name[0] != "_" and callable(value) and not inspect.isclass(value):
                found[f"{place}.{name}"] = value
    return found


def test_generated_files_are_fresh():
    texts = dict(generate.files())
    stale = [path for path, text in texts.items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run: python -m ms2torch.commands.generate"
    assert set((generate.PACKAGE / "ops/generated").glob("*.py")) <= set(texts)


def test_the_docs_list_each_change_between_releases():
    page = (ROOT / "docs/differences.md").read_text(encoding="utf-8")
    for call, old, new, (major, minor) in CHANGES.values():
        assert f"| {call} | {old} | {new} | {major}.{minor} |" in page


def test_private_torch_apis_stay_in_their_modules():
    private = re.compile(r"""(?<![\w"'])torch(\.\w+)*\._[a-zA-Z]|from torch\S* import _""")
    found = {path.name for path in SOURCES if private.search(path.read_text())}
    assert found == {f"{part}_private.py" for part in ("torch", "dynamo", "inductor", "toolchain")}


def test_only_the_table_reads_the_release():
    read = re.compile(r"environment\.release\b(?! = )")
    assert [path.name for path in SOURCES if read.search(path.read_text())] == ["generations.py"]


def test_a_duplicate_registration_raises():
    with pytest.raises(ValueError, match="Add is registered twice"):
        primitive("Add")(lambda x: x)


def test_no_folder_is_crowded():
    folders = Counter(path.parent for path in SOURCES)
    assert {folder: count for folder, count in folders.items() if count > 30} == {}


def test_the_source_of_a_public_function_is_its_own():
    wrong = []
    for name, function in public_functions().items():
        is_function = inspect.isroutine(function) or isinstance(function, Instance)
        if is_function and function.__module__.startswith("ms2torch"):
            own = getattr(function, "__name__", "__call__")
            if f"def {own}(" not in inspect.getsource(function):
                wrong.append(name)
    assert wrong == []
    assert "def cumsum(" in inspect.getsource(ms.mint.cumsum)


def test_every_public_function_has_a_record():
    """One of its operation, one of real MindSpore, or a test of its own."""
    sampled = json.loads(lzma.decompress(judging.sample_path("2.10").read_bytes()))
    functions, tests = public_functions(), "".join(map(Path.read_text, ROOT.glob("tests/**/*.py")))
    called = set(re.findall(r"(\w+)[(,)\n]", tests))
    known = {*SPELLINGS, *[call["name"] for call in sampled]}
    known |= {name for name in functions if name.rpartition(".")[2] in called}
    tested = {id(functions[name]) for name in known if name in functions}
    assert [name for name, function in functions.items() if id(function) not in tested] == []
