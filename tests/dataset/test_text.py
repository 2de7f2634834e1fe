"""Tokenizers and vocabularies."""

import json

import pytest

import ms2torch as ms
from tests.recorded import tokenizers

RESULTS = json.loads(tokenizers.RECORDING.read_text())["values"]


@pytest.mark.parametrize("call", tokenizers.TEXTS)
def test_tokenizers_give_mindspores_tokens(call):
    assert tokenizers.tokens(ms, call) == RESULTS[call]


def test_a_vocabulary_file_as_windows_saves_it(tmp_path):
    (tmp_path / "v.txt").write_bytes("\ufeff[UNK]\r\ncafé\r\n\r\n".encode())
    vocabulary = ms.dataset.text.Vocab.from_file(tmp_path / "v.txt")
    rows = ms.dataset.NumpySlicesDataset({"text": ["café tea"]})
    rows = rows.map(
        [ms.dataset.text.WhitespaceTokenizer(), ms.dataset.text.Lookup(vocabulary, "[UNK]")]
    )
    assert [row[0].tolist() for row in rows] == [[1, 0]]
