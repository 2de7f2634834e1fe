"""`mindspore.dataset.text`. A column of text is a NumPy array of str."""

from ms2torch.dataset.text.base import TextTensorOperation, to_bytes, to_str
from ms2torch.dataset.text.jieba import *
from ms2torch.dataset.text.normalization import *
from ms2torch.dataset.text.sentence_pieces import *
from ms2torch.dataset.text.sequences import *
from ms2torch.dataset.text.tokenizers import *
from ms2torch.dataset.text.vectors import *
from ms2torch.dataset.text.vocabularies import *
from ms2torch.dataset.transforms.composing import Implementation
