"""Calls whose arguments tell which release they were written for, so that `--api` plays no part."""

import io

import numpy as np
import pytest
from PIL import Image

import ms2torch as ms
from ms2torch import Tensor, dataset, nn, ops
from ms2torch.dataset import vision
from ms2torch.dataset.vision import c_transforms, py_transforms
from ms2torch.options import options
from tests.support import f32, i32


@pytest.fixture(autouse=True, params=["1.3", "2.10"])
def release(request):
    options.update(api=request.param)


def rows(data):
    return [{k: v.tolist() for k, v in row.items()} for row in data.create_dict_iterator(1, True)]


def pairs():
    return dataset.NumpySlicesDataset({"a": [1, 2], "b": [3, 4]}, shuffle=False)


@pytest.mark.parametrize(("layer", "whole"), [(nn.MaxPool2d, 4), (nn.AvgPool2d, 2.5)])
def test_a_pools_fourth_argument_is_a_layout_or_padding(layer, whole):
    x = f32([[1, 2], [3, 4]])
    assert layer(2, 2, "valid", "NHWC")(x.reshape(1, 2, 2, 1)).tolist() == [[[[whole]]]]
    assert layer(2, 2, "pad", 1)(x.reshape(1, 1, 2, 2)).shape == (1, 1, 2, 2)


def test_dropouts_second_argument_is_a_dtype_or_the_share_dropped():
    x = ops.ones(4000, ms.float32)
    assert set(nn.Dropout(0.8, ms.float32).set_train()(x).tolist()) == {0, 1.25}
    assert set(nn.Dropout(0.5, 0.75).set_train()(x).tolist()) == {0, 4}


def test_maps_fourth_argument_is_an_order_or_a_number_of_workers():
    old = pairs().map(lambda a: a * 2, ["a"], ["c"], ["b", "c"])
    named = pairs().map(lambda a: a * 2, ["a"], ["c"], column_order=["b", "c"])
    new = pairs().map(lambda a: a * 2, ["a"], ["c"], 2)
    assert old.get_col_names() == named.get_col_names() == ["b", "c"]
    assert new.get_col_names() == ["c", "b"]
    assert rows(old) == rows(named) == rows(new) == [{"b": 3, "c": 2}, {"b": 4, "c": 4}]


def test_batch_takes_its_function_by_position_or_by_name():
    def doubled(column, info):
        return ([2 * value for value in column],)

    old = pairs().batch(2, False, 1, doubled, ["a"])
    new = pairs().batch(2, per_batch_map=doubled, input_columns=["a"])
    assert rows(old) == rows(new) == [{"a": [2, 4], "b": [3, 4]}]


def test_the_import_path_decides_what_decode_and_normalize_take_and_give():
    file = io.BytesIO()
    Image.new("RGB", (3, 3), (10, 20, 30)).save(file, "PNG")
    png = np.frombuffer(file.getvalue(), np.uint8)
    assert c_transforms.Decode(True)(png)[0, 0].tolist() == [10, 20, 30]
    assert vision.Decode()(png)[0, 0].tolist() == [10, 20, 30]
    assert vision.Decode(True)(png).getpixel((0, 0)) == (10, 20, 30)
    assert py_transforms.Decode()(png).getpixel((0, 0)) == (10, 20, 30)
    cube, scale = np.zeros((3, 3, 3), np.float32), ([1, 2, 3], [1, 1, 1])
    assert py_transforms.Normalize(*scale)(cube)[:, 0, 0].tolist() == [-1, -2, -3]
    assert vision.Normalize(*scale)(cube)[0, 0].tolist() == [-1, -2, -3]


def test_matmuls_third_argument_is_a_dtype():
    x = f32([[1, 2]])
    assert ops.matmul(x, x.T).dtype == ms.float32
    assert ops.matmul(x, x.T, ms.float16).dtype == ms.float16


@pytest.mark.parametrize(("old", "dtype"), [(True, ms.int32), (False, ms.int64)])
def test_search_sorteds_first_argument_is_a_flag_or_a_dtype(old, dtype):
    for first in (old, dtype):
        found = ops.SearchSorted(first)(f32([1, 3, 5]), f32([4]))
        assert (found.tolist(), found.dtype) == ([2], dtype)


def test_a_keyword_tells_the_release():
    x = i32([[1, 2, 3, 4]])
    assert x.max(axis=1).tolist() == [4]
    assert [part.tolist() for part in x.max(dim=1)] == [[4], [3]]
    assert x.repeat(2, axis=0).shape == (2, 4)
    assert len(x.split(axis=1, output_num=4)) == 4
    assert x.transpose((0, 1)).shape == (1, 4)
    assert isinstance(x.item(1), Tensor)
