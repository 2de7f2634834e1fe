import json

import numpy as np
import pytest

import ms2torch as ms
from ms2torch.dataset import dataloader
from ms2torch.dataset.dataloader._utils.collate import collate
from tests.recorded import dataloaders

RECORDED = json.loads(dataloaders.RECORDING.read_text())["values"]


@pytest.mark.parametrize("title", RECORDED)
def test_it_gives_mindspores_batches(title):
    assert dataloaders.shown(dataloaders.cases(ms, dataloader)[title]()) == RECORDED[title]


def test_workers_draw_differently_and_a_seed_repeats_them():
    def draws():
        loader = dataloader.DataLoader(
            range(2),
            num_workers=2,
            collate_fn=lambda _: (np.random.rand(), float(ms.ops.rand(1))),
            generator=np.random.default_rng(0),
        )
        return np.ravel(list(loader)).tolist()

    assert len(set(first := draws())) == 4 and first == draws()


@pytest.mark.parametrize("given", [{"shuffle": True}, {"batch_sampler": [[0]]}, {"batch_size": 0}])
def test_arguments_that_conflict_are_refused(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        dataloader.DataLoader([1], sampler=[0], **given)


def test_collate_takes_a_function_for_each_type():
    found = collate([{"a": 1}, {"a": 2}], collate_fn_map={int: lambda batch, **_: sum(batch)})
    assert found == {"a": 3}
