"""The names of `mindspore._c_dataengine` that a library's own transforms return from `parse`."""

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.dataset.text.normalization import NormalizeForm
from ms2torch.dataset.text.tokenizers import BasicTokenizer
from ms2torch.dataset.text.vocabularies import Lookup, Vocab

__all__ = ["DE_C_INTER_NORMALIZE_FORM", "BasicTokenizerOperation", "LookupOperation", "Vocab"]

DE_C_INTER_NORMALIZE_FORM = {form: form for form in NormalizeForm}
BasicTokenizerOperation = BasicTokenizer


def LookupOperation(vocab: Vocab, unknown_token: str | None, data_type: str) -> Lookup:
    return Lookup(vocab, unknown_token, mstype.pytype_to_dtype(np.dtype(data_type).type))
