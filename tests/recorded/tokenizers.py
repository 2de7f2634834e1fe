"""The transforms of `dataset.text`, kept in tokenizers.json.xz.

Record them again with real MindSpore: `python -m tests.recorded.tokenizers`.
"""

from pathlib import Path

import numpy as np

from tests.recorded.outcomes import calls, public, record

RECORDING = Path(__file__).with_suffix(".json.xz")

#: `s`, `u` and `z` are sentences, `v` is a vocabulary, and `f(name)` is the path of a file.
CALLS = calls(r"""
BasicTokenizer()(s); BasicTokenizer(True)(s[5:]); BasicTokenizer(True, with_offsets=True)(u)
BasicTokenizer(False, True, NormalizeForm.NFKD, False, True)(s + u); BasicTokenizer()('')
BasicTokenizer(True, preserve_unused_token=False)(s); BasicTokenizer()([s]); BasicTokenizer(1)
BasicTokenizer(normalization_form='NFC'); BasicTokenizer(True)('[unused3] [Mask]')
BertTokenizer(v, lower_case=True)(s[5:]); BertTokenizer(v, with_offsets=True)('[CLS] unlikes 中!')
BertTokenizer(v, '##', 4, '', keep_whitespace=True)('cafes cafe tea')
WordpieceTokenizer(v)(['unlike', 'tea', 'cafex']); WordpieceTokenizer(v, '', 9)('cafeun')
WordpieceTokenizer(v, with_offsets=True)(['cafes', 'tea', '中']); WordpieceTokenizer(v)([['a']])
WordpieceTokenizer(v, with_offsets=True)(*WhitespaceTokenizer(True)('中 unlike  cafes'))
WhitespaceTokenizer()(s); WhitespaceTokenizer(True)(u); WhitespaceTokenizer(True)('  ')
WhitespaceTokenizer()(3); UnicodeCharTokenizer()(s); UnicodeCharTokenizer(True)(u)
UnicodeScriptTokenizer()(s + u); UnicodeScriptTokenizer(True, True)(u + 'Мир、かなカナ 12ab')
RegexTokenizer(r'\s+')(s); RegexTokenizer(r'\s+|\p{Han}', r'\p{Han}', True)(s)
RegexTokenizer(r'[\p{P}\p{S}]+', '.', True)(s + u); RegexTokenizer('(')(s); RegexTokenizer('')('ab')
RegexTokenizer(r'[\x{4E00}-\x{9FFF}]|\Q$3\E')(s); RegexTokenizer(r'[\p{L}&&[^a-m]]')(s)
RegexTokenizer('[[:upper:]]+', '.*')(s); RegexTokenizer(1); RegexReplace(r'\s+', '_')(s)
RegexReplace('[a-f]', '', False)(s); RegexReplace('^', '>')([s])
RegexReplace(r'(\w)(\d)?', r'$2$1$10\$\\')('a1 é'); RegexReplace('(?<n>a)', '${n}${n}')('banana')
RegexReplace('a', '$2')('a'); RegexReplace(r'(?i)CAFÉ|!\z', r'\n')(s); RegexReplace('a', None)
CaseFold()(u); CaseFold()([[s, 'ǅİΣﬁ']]); CaseFold()(1); NormalizeUTF8()([u, s])
NormalizeUTF8(NormalizeForm.NFD)(u); NormalizeUTF8(NormalizeForm.NFC)(u); NormalizeUTF8(1)
NormalizeUTF8(NormalizeForm.NONE)(u); NormalizeUTF8(NormalizeForm.NFKD)(u)
FilterWikipediaXML()('A [[link|Text]] of 42 <b>bold</b> {{x}}, &amp\x3b more\nlines!')
FilterWikipediaXML()(['#REDIRECT here']); FilterWikipediaXML()(['Welcome    to    China'])
PythonTokenizer(str.split)(np.array(s)); PythonTokenizer(list)(np.array([b'ab', b'cd']))
PythonTokenizer(str.split)(s); PythonTokenizer(int)(np.array(s)); PythonTokenizer(1)
AddToken('<s>')(['a', 'b']); AddToken('</s>', False)([['a'], ['b']]); AddToken('x')('a')
AddToken('x')([1]); Truncate(2)(['a', 'b', 'c']); Truncate(1)([[1, 2], [3, 4]]); Truncate(0)
Truncate(2)('abc'); TruncateSequencePair(5)([1, 2, 3, 4], [5, 6, 7, 8])
TruncateSequencePair(2)([1]); TruncateSequencePair(4)([1], [5, 6, 7, 8])
TruncateSequencePair(3)(['a', 'b', 'c'], ['d']); SlidingWindow(2)(['a', 'b', 'c'])
SlidingWindow(3, -1)(np.arange(5)); SlidingWindow(4)([1.0]); SlidingWindow(2)([[1, 2]])
SlidingWindow(2, 1)([1, 2]); SlidingWindow(0); Ngram(2)(['a', 'b', 'c'])
Ngram([1, 3, 9], ('<', 5), ('>', 1), '-')(['a', 'b']); Ngram([]); Ngram(0); Ngram(2, ('a', -1))
Ngram(2)('a'); Ngram(3)(['a']); ToNumber(ms.int8)([[' 12', '-3x', '4.9']]); ToNumber(ms.uint8)('-1')
ToNumber(ms.int16)('40000'); ToNumber(ms.float32)(['1e3', '.5', '-2.']); ToNumber(ms.float16)('0.1')
ToNumber(ms.float32)('1e50'); ToNumber(ms.float64)('x'); ToNumber(ms.uint64)('18446744073709551615')
ToNumber(ms.bool_); Lookup(v, '[UNK]')(['cafe', 'tea']); Lookup(v, data_type=ms.float32)('un')
Lookup(v)('tea'); Lookup(v, 'none')('un'); Lookup({}); Lookup(v)([['un'], ['!']]); Lookup(v)([1])
v.vocab(); v.tokens_to_ids('un'); v.tokens_to_ids(['un', 'x']); v.tokens_to_ids(np.array(['!']))
v.tokens_to_ids([]); v.tokens_to_ids(1); v.ids_to_tokens(2); v.ids_to_tokens([1, 99])
v.ids_to_tokens(np.array([3, 4])); v.ids_to_tokens(-1); v.ids_to_tokens([]); v.ids_to_tokens('1')
Vocab.from_list(['a', 'b'], ['<p>'], False).vocab(); Vocab.from_list(['a', 'a'])
Vocab.from_list([1]); Vocab.from_list(['a'], ['a']); Vocab.from_dict({'a': 7}).vocab()
Vocab.from_dict({'a': -1}); Vocab.from_file(f('counts'), ' ,', 3, ['<p>']).vocab()
Vocab.from_file(f('counts')).vocab()
Vocab.from_file(f('counts'), ',', None, ['<p>'], False).vocab(); Vocab.from_file(f('none'))
Vocab.from_file(f('counts'), 'e,o'); Vocab.from_file(f('counts'), vocab_size=0)
Vocab.from_dataset(words()).vocab(); Vocab.from_dataset(words(), 'w', (2, None), 2, ['the']).vocab()
Vocab.from_dataset(words(), ['w'], (None, 1), 3, ['<p>'], False).vocab()
Vocab.from_dataset(words(), freq_range=(3, 2)); Vocab.from_dataset(words(), freq_range=(90, 99))
Vocab.from_dataset(words(), top_k=0); ToVectors(Vectors.from_file(f('a.vec')))(['ok', 'no', 'The'])
GloVe.from_file(f('a.vec'))
ToVectors(FastText.from_file(f('a.vec'), 1), [7, 8.5, 9])([['the'], ['ok']])
ToVectors(GloVe.from_file(f('glove.6B.3d.txt')), lower_case_backup=True)('OK')
ToVectors(CharNGram.from_file(f('grams')))(['ok', 'zz', 'oké']); Vectors.from_file(f('none'))
ToVectors(Vectors.from_file(f('a.vec')), [1])('ok'); Vectors.from_file(f('counts')); ToVectors(1)
Vectors.from_file(f('a.vec'), -1); JiebaTokenizer(f('hmm'), f('dict'))(z)
JiebaTokenizer(f('hmm'), f('dict'), JiebaMode.MP, True)(z)
JiebaTokenizer(f('hmm'), f('dict'), JiebaMode.HMM, True)(z); JiebaTokenizer(f('hmm'), f('none'))
JiebaTokenizer(f('hmm'), f('dict'))(''); jieba('add_word', '江大桥', 9000)(z)
jieba('add_word', '')(z); jieba('add_dict', {'天天气': 99999, '外面玩': None})(z)
jieba('add_dict', f('user'))(z); jieba('add_dict', f('none')); jieba('add_dict', 1)
pieces('BPE', 40, 'STRING')('the cats sat?'); pieces('CHAR', 40, 'INT')('the cats sat?')
pieces('WORD', 9, 'INT')('the cat ran'); pieces('UNIGRAM', 9000, 'INT')
pieces('BPE', 40, 'INT')(['a']); pieces('BPE', 40, 'INT', {'pad_id': '3'}, saved=True)('a dog')
pieces('CHAR', 40, 'INT')(''); SentencePieceTokenizer(f('none'), SPieceTokenizerOutType.INT)('a')
SentencePieceTokenizer('m', 1)
SentencePieceTokenizer(from_rows(), SPieceTokenizerOutType.STRING)('the mats')
to_str(np.array([b'caf\xc3\xa9'])); to_bytes(np.array(['cafe']), 'ascii'); to_str(b'a')
to_bytes('a')
""")

VECTORS = "the 0.1 0.2 0.3\nok -1 2e-1 3\nthe 9 9 9\n"
STORY = "the cat sat on the mat\nthe dog sat on a log\na cat and a dog met\n"
FILES = {
    "counts": "one,1\ntwo words,2\nten,3\neight,4\n",
    "a.vec": "3 3\n" + VECTORS,
    "glove.6B.3d.txt": VECTORS,
    "grams": "2gram-ok 1 2\n3gram-#BEGIN#ok 3 5\n2gram-k#END# 0.5 0\n3gram-ké 7 7\n",
    "story": STORY,
    "user": "天天气 99999\n 外面玩\nnot an entry\n",
    "dict": "今天 90 t\n天气 70 n\n今天天气 3 i\n太 60 d\n好 99 a\n我们 80 r\n外面 30 f\n"
    "市长 40 n\n长江 50 n\n长江大桥 9 n\n大桥 20 n\n南京 50 n\n南京市 30 n\nC++ 2 n\n",
    "hmm": "#start\n-0.3 -3.14e+100 -3.14e+100 -1.5\n-3.14e+100 -0.5 -0.9 -3.14e+100\n"
    "-0.6 -3.14e+100 -3.14e+100 -0.8\n-3.14e+100 -0.3 -1.3 -3.14e+100\n"
    "-0.7 -3.14e+100 -3.14e+100 -0.7\n今:-5,天:-6,太:-7,一:-4,好:-9,了:-9,起:-8,去:-9\n"
    "天:-5,气:-5,好:-7,起:-5,了:-8,去:-7\n天:-8,好:-6,起:-9\n太:-6,好:-6,了:-3,去:-5,一:-6,玩:-6\n",
}


def names(ms, folder):
    text = public(ms, "text")
    for name, content in FILES.items():
        Path(folder, name).write_bytes(content.encode())
    vocabularies, kinds = text["SentencePieceVocab"], text["SentencePieceModel"]

    def f(name):
        return str(Path(folder, name))

    def rows(texts):
        return ms.dataset.NumpySlicesDataset({"w": texts}, shuffle=False)

    def jieba(method, *arguments):
        tokenizer = text["JiebaTokenizer"](f("hmm"), f("dict"), text["JiebaMode"].MP)
        getattr(tokenizer, method)(*arguments)
        return tokenizer

    def pieces(kind, size, out, params=None, saved=False):
        model = vocabularies.from_file([f("story")], size, 1.0, kinds[kind], params or {})
        if saved:
            vocabularies.save_model(model, str(folder), "saved.model")
            model = f("saved.model")
        return text["SentencePieceTokenizer"](model, text["SPieceTokenizerOutType"][out])

    known = ["[UNK]", "[CLS]", "cafe", "##s", "un", "##like", "!", "中"]
    return text | {
        "ms": ms,
        "np": np,
        "f": f,
        "jieba": jieba,
        "pieces": pieces,
        "words": lambda: rows(STORY.split()),
        "from_rows": lambda: vocabularies.from_dataset(
            rows(STORY.splitlines()), ["w"], 30, 1.0, kinds.BPE, {}
        ),
        "v": text["Vocab"].from_list(known),
        "s": "[CLS] Cafés, unlike\t中文 $3!",
        "u": "Stra\xdfe\xa0\u2460 \uff21e\u0301\xad \u212b\u200d\x1f\xbf\U0001f600\u3000\ud55c",
        "z": "今天天气太好了\uff0c我们一起去外面玩\uff01南京市长江大桥 C++ v2.5, 3.14km太好",
    }


if __name__ == "__main__":
    record(RECORDING, CALLS, names)
