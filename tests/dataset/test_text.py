"""The transforms of `dataset.text`: as recorded from MindSpore, and where they depart from it."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import ms2torch as ms
from ms2torch.dataset import text, transforms
from ms2torch.dataset.text import operations
from tests.recorded import tokenizers
from tests.recorded.outcomes import assert_as_recorded, recorded

RESULTS = recorded(tokenizers.RECORDING)


@pytest.fixture(scope="module")
def scope(tmp_path_factory):
    return tokenizers.names(ms, tmp_path_factory.mktemp("text"))


@pytest.mark.parametrize("call", tokenizers.CALLS)
def test_a_transform_gives_mindspores_result(call, scope):
    assert_as_recorded(call, scope, RESULTS[call])


@pytest.mark.parametrize(
    "call, expected",
    [
        ("BasicTokenizer(True)('A [CLS] B [SEP]')", ["a", "[CLS]", "b", "[SEP]"]),
        ("RegexReplace('a', 'o')(['cat', 'bat'])", ["cot", "bot"]),
        ("FilterWikipediaXML()(['Red\\n\\nRoses', 'A1'])", ["red roses", "a one"]),
        ("WordpieceTokenizer(v, with_offsets=True)('cafex')", [["[UNK]"], [0], [5]]),
        ("WordpieceTokenizer(v, '##', 3, with_offsets=True)('unlike')", [["[UNK]"], [0], [6]]),
        ("ToVectors(Vectors({'US': [1, 1], 'us': [2, 2]}, 2), None, True)('US')", [1, 1]),
    ],
)
def test_a_departure_gives_the_documented_result(call, expected, scope):
    assert [part.tolist() for part in eval(call, scope)] == expected


def test_a_vocabulary_file_as_windows_saves_it(tmp_path):
    (tmp_path / "v.txt").write_bytes("\ufeff[UNK]\r\ncafé\r\n\r\n".encode())
    vocabulary = text.Vocab.from_file(tmp_path / "v.txt")
    rows = ms.dataset.NumpySlicesDataset({"text": ["café tea"]})
    rows = rows.map([text.WhitespaceTokenizer(), text.Lookup(vocabulary, "[UNK]")])
    assert [row[0].tolist() for row in rows] == [[1, 0]]


@pytest.mark.parametrize(
    "call", ["ToVectors(Vectors.from_file(f('a.vec')))('the')", "jieba('add_dict', f('user'))(z)"]
)
def test_other_files_as_windows_saves_them(call, scope, tmp_path):
    saved = tokenizers.names(ms, tmp_path)
    for name, content in tokenizers.FILES.items():
        Path(tmp_path, name).write_text(content + "\n", "utf-8-sig", newline="\r\n")
    assert eval(call, saved).tolist() == eval(call, scope).tolist()


def test_a_bad_line_of_vectors_is_named(tmp_path):
    (tmp_path / "v").write_text("a 1 2\nb 1 x\n")
    with pytest.raises(RuntimeError, match="line 2.*'x'"):
        text.Vectors.from_file(tmp_path / "v")


def test_a_used_tokenizer_pickles(scope):
    for tokenizer in (scope["pieces"]("BPE", 40, "INT"), scope["jieba"]("add_word", "外面玩")):
        expected = tokenizer("the cat 外面玩").tolist()
        assert pickle.loads(pickle.dumps(tokenizer))("the cat 外面玩").tolist() == expected


def test_a_librarys_transform_takes_the_form_that_it_asks_for(scope):
    class Numbered(text.TextTensorOperation, transforms.PyTensorOperation):
        def __init__(self, implementation):
            super().__init__()
            self.implementation = implementation

        def _execute_py(self, word):
            return np.array(-1)

        def parse(self):
            return operations.LookupOperation(scope["v"].c_vocab, None, "int64")

    rows = ms.dataset.NumpySlicesDataset({"word": ["cafe"]})
    found = [next(iter(rows.map(Numbered(form))))[0] for form in text.Implementation]
    assert [(int(x), x.dtype) for x in found] == [(2, ms.int64), (-1, ms.int64)]
