"""The transforms of `dataset.text`, kept in tokenizers.json.

Record them again with real MindSpore: `python -m tests.recorded.tokenizers`.
"""

import json
from pathlib import Path

import numpy as np

from tests.recorded.functions import calls

RECORDING = Path(__file__).with_suffix(".json")


TEXTS = calls("""
    BasicTokenizer()(s); BasicTokenizer(True)(s[5:]); BertTokenizer(v, lower_case=True)(s[5:])
    WhitespaceTokenizer()(s); UnicodeCharTokenizer()(s); Lookup(v, '[UNK]')(['cafe', 'tea'])
    TruncateSequencePair(5)([1, 2, 3, 4], [5, 6, 7, 8]); TruncateSequencePair(4)([1], [5, 6, 7, 8])
""")


def tokens(ms, call):
    words = ["[UNK]", "[CLS]", "cafe", "##s", "un", "##like", "!", "中"]
    names = {"v": ms.dataset.text.Vocab.from_list(words), "s": "[CLS] Cafés, unlike\t中文 $3!"}
    found = eval(call, {**vars(ms.dataset.text), **names})
    return [np.asarray(part).tolist() for part in found]


if __name__ == "__main__":
    import mindspore.dataset.text

    values = {call: tokens(mindspore, call) for call in TEXTS}
    rows = [f"{json.dumps(call)}: {json.dumps(value)}" for call, value in values.items()]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
