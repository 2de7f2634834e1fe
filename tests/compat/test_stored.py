"""What an earlier ms2torch pickled opens, though its modules have moved."""

import copy
import pickle
from pathlib import Path

import pytest

import ms2torch as ms
from tests.recorded import stored
from tests.support import assert_close, f32

FOLDERS = sorted(Path(stored.__file__).with_name("stored_files").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_old_pickles_open(folder):
    objects = pickle.loads((folder / "objects.pickle").read_bytes())
    for source in stored.SOURCES:
        old, new = objects[source], stored.made(ms, source)
        assert old is new or isinstance(new, type(old)), source
    assert_close(objects["network"](ms.Tensor(stored.IMAGE)), objects["output"].asnumpy())
    optimizer = objects[stored.SOURCES[0]]
    before = optimizer.parameters[1].asnumpy().copy()
    optimizer(tuple(ms.ops.ones_like(weight) for weight in optimizer.parameters))
    assert_close(optimizer.parameters[1], before - 0.1, 1e-4)
    assert objects["ops.relu"](f32([-1, 2])).tolist() == [0, 2]


@pytest.mark.parametrize("source", ["nn.Conv2d(1, 1, 1)", "ops.ReduceSum(True)", "ops.add"])
def test_new_pickles_name_mindspores_paths(source):
    thing = stored.made(ms, source)
    data = pickle.dumps(thing)
    assert f"ms2torch.{source.partition('(')[0].replace('.', ':')}".encode() in data
    assert b"generated" not in data and b"nn.layer" not in data
    assert type(pickle.loads(data)) is type(copy.deepcopy(thing)) is type(thing)
