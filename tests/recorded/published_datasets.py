"""Tiny datasets in each published layout, with the rows that real MindSpore reads from them.

To record them again, run `python -m tests.recorded.published_datasets` with MindSpore 2.10, Pillow
and SciPy.
"""

import inspect
import json
import os
import struct
import tempfile
import wave
import zlib
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import io, sparse

from tests.recorded.data_files import put

RECORDING = Path(__file__).with_suffix(".json")


def noise(name, *shape, high=256):
    """Values that depend on a file's name, so that a row shows which file it came from."""
    return np.random.RandomState(zlib.crc32(name.encode())).randint(high, size=shape)


def images(*names, size=(2, 3, 3)):
    """PNG under any name, since every release of every decoder gives the same pixels for it."""
    for name in " ".join(names).split():
        Image.fromarray(np.uint8(noise(name, *size))).save(put(name, ""), "PNG")


def sounds(rate, *names):
    for name in " ".join(names).split():
        with wave.open(put(name, ""), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(np.int16(noise(name, 6, high=65536) - 32768).tobytes())


def mat(name, **arrays):
    io.savemat(put(name, ""), arrays)


def idx(name, *shape, kind="u1"):
    head = struct.pack(f">4B{len(shape)}I", 0, 0, 8 if kind == "u1" else 12, len(shape), *shape)
    put(name, head + noise(name, *shape, high=10).astype(kind).tobytes())


def caltech101():
    for kind, notes in (("Faces", "Faces_2"), ("ant", "ant"), ("BACKGROUND_Google", "none")):
        for i in (1, 2):
            images(f"101_ObjectCategories/{kind}/image_000{i}.jpg")
            mat(f"Annotations/{notes}/annotation_000{i}.mat", obj_contour=noise(kind, 2, i) / 2)


def celeba():
    images("1.jpg 2.png 3.jpg")
    put("list_attr_celeba.txt", "3\nBald Young\n1.jpg -1  1\n2.png  1  1\n3.jpg  1 -1\n")
    put("list_eval_partition.txt", "1.jpg 0\n2.png 1\n3.jpg 2\n")


def cityscapes():
    for part in ("train", "test", "val", "train_extra"):
        for city in ("ulm", "bonn"):
            images(f"leftImg8bit/{part}/{city}/{city}_1_leftImg8bit.png")
            for truth in ("gtFine", "gtCoarse"):
                stem = f"{truth}/{part}/{city}/{city}_1_{truth}"
                images(f"{stem}_instanceIds.png {stem}_labelIds.png", size=(2, 3))
                images(f"{stem}_color.png")
                put(f"{stem}_polygons.json", '{"objects": [{"label": "é"}], "imgHeight": 2}')


def div2k():
    for part in ("train", "valid"):
        for low in ("HR/%d", "LR_bicubic/X2/%dx2", "LR_x8/%dx8", "LR_mild/%dx4m"):
            images(*(f"DIV2K_{part}_{low % i}.png" for i in (2, 1)))


def emnist():
    for stem in ("mnist-train", "mnist-test", "letters-train"):
        idx(f"emnist-{stem}-images-idx3-ubyte", 2, 28, 28)
        idx(f"emnist-{stem}-labels-idx1-ubyte", 2)


def qmnist():
    for stem in ("qmnist-train", "qmnist-test", "xnist"):
        idx(f"{stem}-images-idx3-ubyte", 2, 28, 28)
        idx(f"{stem}-labels-idx2-int", 2, 8, kind=">i4")


def flickr():
    images("b.jpg a.jpg")
    put("notes.token", "b.jpg#0\tA dog .\nb.jpg#1\tTwo dogs\na.jpg#0\tA cat\n")


def flowers():
    images(*(f"jpg/image_0000{i}.jpg segmim/segmim_0000{i}.jpg" for i in (1, 2, 3, 4)))
    mat("imagelabels.mat", labels=np.uint8([[7, 1, 102, 3]]))
    mat("setid.mat", trnid=[[4, 1]], tstid=[[2]], valid=[[3]])


def food():
    images("images/pizza/1.jpg images/pizza/2.jpg images/waffles/3.jpg")
    put("meta/train.txt", "waffles/3\npizza/1\n")
    put("meta/test.txt", "pizza/2\n")


def kitti():
    line = "{} 0.5 {} -1.5 10 20 30 40.5 1.5 1.6 3.7 -2 1.7 20 -1.6\n"
    notes = (line.format("Van", 2) + line.format("DontCare", -1), "", line.format("Car", 0))
    for i, note in enumerate(notes):
        images(*(f"data_object_image_2/{p}ing/image_2/00000{i}.png" for p in ("train", "test")))
        put(f"data_object_label_2/training/label_2/00000{i}.txt", note)


def lfw():
    for folder in ("lfw", "lfw_funneled"):
        images(*(f"{folder}/{n}/{n}_000{i}.jpg" for n in ("Al_B", "Cy_D") for i in (1, 2)))
    put("lfw-names.txt", "Al_B\t2\nCy_D\t2\n")
    put("people.txt", "2\n1\nCy_D\t1\n1\nAl_B\t2\n")
    put("peopleDevTrain.txt", "1\nCy_D\t2\n")
    put("peopleDevTest.txt", "1\nAl_B\t1\n")
    put("pairs.txt", "2\t1\n" + "Al_B\t1\t2\nAl_B\t2\tCy_D\t1\n" * 2)
    put("pairsDevTrain.txt", "1\nCy_D\t1\t2\nAl_B\t1\tCy_D\t2\n")
    put("pairsDevTest.txt", "1\nAl_B\t2\t1\nCy_D\t1\tAl_B\t1\n")


def photo_tour():
    Image.fromarray(np.uint8(noise("sheet", 128, 1024))).save(put("liberty/patches0000.bmp", ""))
    put("liberty/info.txt", "0 0\n0 0\n1 0\n")
    put("liberty/m50_100000_100000_0.txt", "0 0 0 1 0 0 0\n17 5 0 2 1 0 0\n")


def places():
    images("data_256_standard/a/x/1.jpg data_256_standard/b/2.jpg val_large/v.jpg")
    put("categories_places365.txt", "/a/x 0\n/b 1\n")
    put("places365_train_standard.txt", "/b/2.jpg 1\n/a/x/1.jpg 0\n")
    put("places365_val.txt", "v.jpg 1\n")


def sb():
    for part, name in (("train", "a"), ("val", "b")):
        put(f"{part}.txt", f"{name}\n")
        images(f"img/{name}.jpg")
        edges = np.empty((20, 1), object)
        edges[:, 0] = [sparse.csc_matrix(noise(f"{name}{i}", 2, 3) > 99) for i in range(20)]
        mask = np.uint8(noise(name, 2, 3, high=21))
        mat(f"cls/{name}.mat", GTcls={"Boundaries": edges, "Segmentation": mask})


def sbu():
    images("sbu_images/m_1_a.jpg sbu_images/m_3_c.jpg")
    urls = "".join(f"http://www.example.com/{n}.jpg\n" for n in ("m/3/c", "m/2/b", "m/1/a"))
    put("SBU_captioned_photo_dataset_urls.txt", urls)
    put("SBU_captioned_photo_dataset_captions.txt", "third  \nsecond\nfirst\n")


def semeion():
    rows = [
        [*(f"{v}.0000" for v in noise(str(i), 256, high=2)), *np.eye(10, dtype=int)[i]]
        for i in (3, 0)
    ]
    put("semeion.data", "".join(" ".join(map(str, row)) + " \n" for row in rows))


def stl10():
    for part in ("train", "test", "unlabeled"):
        put(f"{part}_X.bin", np.uint8(noise(part, 2, 3, 96, 96)).tobytes())
    put("train_y.bin", b"\1\12")
    put("test_y.bin", b"\5\2")


def sun397():
    images("b/bar/sun_1.jpg a/abbey/sun_3.jpg a/abbey/sun_2.jpg a/abbey/other.jpg")
    put("ClassName.txt", "/b/bar\n/a/abbey\n")


def svhn():
    for part in ("train", "test", "extra"):
        mat(f"{part}_32x32.mat", X=np.uint8(noise(part, 32, 32, 3, 2)), y=np.uint8([[10], [4]]))


def usps():
    for name in ("usps", "usps.t"):
        pixels = " ".join(
            f"{i + 1}:{v / 500 - 1:.6f}" for i, v in enumerate(noise(name, 256, high=1001))
        )
        put(name, f"{len(name)} {pixels} \n")


def wider_face():
    images(*(f"WIDER_{part}/images/0--Parade/a.jpg" for part in ("train", "val", "test")))
    faces = "0--Parade/a.jpg\n2\n1 2 3 4 2 1 0 1 2 0 \n5 6 7 8 0 0 1 0 1 1 \n"
    put("wider_face_split/wider_face_train_bbx_gt.txt", faces)
    put("wider_face_split/wider_face_val_bbx_gt.txt", f"0--Parade/a.jpg\n0\n{'0 ' * 10}\n")


def texts(pattern, parts, content):
    return lambda: [put(pattern % p, content.replace("@", p)) for p in parts.split()]


def table(width):
    row = ",".join(['"3"', '"a ""@"", b\\n"', "c", '"d"'][:width])
    return texts("%s.csv", "train test", f"{row}\n{row.replace('3', '1')}\n")


def clue():
    words = "sentence1 sentence2 sentence keywords label label_des label_desc text abst"
    row = {word: f"{word}的" for word in words.split()} | {
        "id": 3,
        "idx": -1,
        "keyword": ["a", "b"],
    }
    target = {"span1_index": 0, "span2_index": 7, "span1_text": "x", "span2_text": "y"}
    put("a.json", json.dumps(row | {"target": target}) + "\n\n")


def squad():
    for name in ("train-v1.1", "dev-v2.0"):
        answers = [{"text": "a", "answer_start": 4}, {"text": name, "answer_start": 0}]
        asked = [{"question": "What?", "answers": answers}, {"question": "Who?", "answers": []}]
        put(
            f"{name}.json",
            json.dumps({"data": [{"paragraphs": [{"context": name, "qas": asked}]}]}),
        )


def multi30k():
    for stem in ("training/train", "validation/val", "mmt16_task1_test/test"):
        put(f"{stem}.en", f"A {stem}.\n\nTwo\n")
        put(f"{stem}.de", f"Ein {stem}.\n\nZwölf\n")


def iwslt(folder, year, *sets):
    def make():
        for side in ("de", "en"):
            lines = f"<url>x</url>\n<title>t</title>\n one {side} \ntwo {side}\n"
            put(f"texts/{folder}/train.tags.de-en.{side}", lines)
            for name in sets:
                talk = f'<doc><url>x</url><seg id="1"> {name} &amp; {side} </seg></doc>'
                xml = f"<mteval><srcset>{talk}{talk.replace('&amp;', 'or')}</srcset></mteval>"
                put(f"texts/{folder}/IWSLT{year}.TED.{name}.de-en.{side}.xml", xml)

    return make


def arctic():
    sounds(16000, "cmu_us_aew_arctic/wav/arctic_a0001.wav")
    put("cmu_us_aew_arctic/etc/txt.done.data", '( arctic_a0001 "Author of it, etc." )\n')


def libri_tts():
    for part, speaker in (("train-clean-100", 19), ("dev-clean", 84)):
        sounds(24000, f"{part}/{speaker}/7/{speaker}_7_000001_000002.wav")
        line = f"{speaker}_7_000001_000002\tIn 1900.\tIn nineteen hundred.\n"
        put(f"{part}/{speaker}/7/{speaker}_7.trans.tsv", line)


def lj_speech():
    sounds(22050, "wavs/LJ-2.wav wavs/LJ-1.wav")
    put("metadata.csv", 'LJ-2|"In 1455, a|"In fourteen, a\nLJ-1|b|c\n')


def commands():
    sounds(16000, "up/a1_nohash_0.wav up/b2_nohash_3.wav go/c3_nohash_1.wav")
    sounds(16000, "_background_noise_/tap.wav")
    put("testing_list.txt", "up/b2_nohash_3.wav\n")
    put("validation_list.txt", "go/c3_nohash_1.wav\n")


def tedlium():
    head = b"NIST_1A\n   1024\nsample_rate -i 16\nsample_byte_format -s2 10\nend_head\n"
    for part in ("train", "test", "dev", "data"):
        put(
            f"{part}/sph/{part}1.sph",
            head.ljust(1024, b"\0") + np.arange(64, dtype=">i2").tobytes(),
        )
        put(
            f"{part}/stm/{part}1.stm", f"{part}1 1 Al 0.5 0.75 <o,f0> a b\n{part}1 1 Cy 1 2 <o> c\n"
        )


def usages(*names, **keywords):
    return [{}, *({"usage": name, **keywords} for name in names)]


LINES = " one @ \n\n two\n"
TAGS = "He PRP B-NP\nran VBD B-VP\n\n@ NN O\n\n"
#: For each class, what writes its folder, and the arguments to read that with.
LAYOUTS = {
    "Caltech101": (caltech101, [{}, {"target_type": "annotation"}, {"target_type": "all"}]),
    "Caltech256": (lambda: images("002.bat/2.jpg 002.bat/1.jpg 001.ak/1.jpg"), [{}]),
    "CelebA": (celeba, [*usages("train", "valid", "test"), {"extensions": [".png"]}]),
    "Cityscapes": (
        cityscapes,
        [
            *usages("all", task="semantic"),
            {"task": "color"},
            {"task": "polygon"},
            {"usage": "all", "quality_mode": "coarse"},
        ],
    ),
    "DIV2K": (div2k, [*usages("all", scale=8), {"downgrade": "mild", "scale": 4}, {"scale": 3}]),
    "EMnist": (emnist, [{"name": "mnist"}, {"name": "letters", "usage": "train"}]),
    "Flickr": (flickr, [{"annotation_file": "notes.token"}]),
    "Flowers102": (flowers, usages("train", task="Segmentation")),
    "Food101": (food, usages("test")),
    "KITTI": (kitti, usages("test")),
    "LFW": (
        lfw,
        [*usages("10fold", image_set="original"), *usages("all", "10fold", task="pairs")[1:]],
    ),
    "LSUN": (
        lambda: images("tower_train/1.jpg bedroom_train/1.jpg bedroom_val/1.jpg test/1.jpg"),
        [*usages("train", "test"), {"usage": "train", "classes": ["tower"]}],
    ),
    "Omniglot": (
        lambda: images(
            *(
                f"images_{p}/{n}/1.png"
                for p in ("background", "evaluation")
                for n in ("Z/c1", "A/c2", "A/c1")
            )
        ),
        [{}, {"background": False}],
    ),
    "PhotoTour": (photo_tour, [{"name": "liberty"}, {"name": "liberty", "usage": "test"}]),
    "Places365": (places, usages("val", small=False)),
    "QMnist": (qmnist, usages("nist", compat=False)),
    "RenderedSST2": (lambda: images("train/negative/1.png valid/negative/2.png"), usages("val")),
    "SB": (sb, usages("val", task="Segmentation")),
    "SBU": (sbu, [{}]),
    "Semeion": (semeion, [{}]),
    "STL10": (stl10, usages("train+unlabeled", "test")),
    "SUN397": (sun397, [{}]),
    "SVHN": (svhn, usages("extra")),
    "USPS": (usps, usages("test")),
    "WIDERFace": (wider_face, usages("valid", "test")),
    "AGNews": (table(3), usages("train", "dev")),
    "AmazonReview": (table(3), [{}]),
    "DBpedia": (table(3), [{}]),
    "SogouNews": (table(3), [{}]),
    "YahooAnswers": (table(4), [{}]),
    "YelpReview": (table(2), [{}]),
    "CLUE": (
        clue,
        [
            {"task": t, "usage": u}
            for t in ["AFQMC", "TNEWS", "IFLYTEK", "CMNLI", "WSC", "CSL"]
            for u in ("eval", "test")
        ],
    ),
    "CoNLL2000": (texts("%s.txt", "train test", TAGS), usages("train")),
    "UDPOS": (
        texts("en-ud-tag.v2.%s.txt", "train dev test", TAGS.replace(" ", "\t")),
        usages("valid"),
    ),
    "EnWik9": (texts("%s", "enwik9", LINES), [{}]),
    "PennTreebank": (texts("ptb.%s.txt", "train valid test", LINES), usages("valid")),
    "WikiText": (texts("wiki.%s.tokens", "train valid test", " \n = @ = \n"), usages("test")),
    "IMDB": (
        texts("%s.txt", "train/pos/2 train/pos/10 train/neg/1 test/pos/1 test/neg/1", "@ <br />"),
        usages("test"),
    ),
    "SST2": (
        lambda: [
            put("train.tsv", "sentence\tlabel\nit 's fine \t1\n"),
            put("test.tsv", "index\tsentence\n0\tbad .\n"),
        ],
        usages("test", "dev"),
    ),
    "SQuAD": (squad, usages("dev")),
    "Multi30k": (multi30k, usages("valid", language_pair=["de", "en"])),
    "IWSLT2016": (
        iwslt("de/en/de-en", 16, "tst2013", "tst2014", "dev2010"),
        usages("valid", valid_set="dev2010"),
    ),
    "IWSLT2017": (
        iwslt("{0}/{0}/{0}-{0}".format("DeEnItNlRo"), 17, "dev2010", "tst2010"),
        usages("test"),
    ),
    "CMUArctic": (arctic, [{}, {"name": "slt"}]),
    "GTZAN": (
        lambda: sounds(22050, "blues/blues.00000.wav pop/pop.00002.wav rock/rock.00090.wav"),
        usages("train", "valid", "test"),
    ),
    "LibriTTS": (libri_tts, usages("dev-clean")),
    "LJSpeech": (lj_speech, [{}]),
    "SpeechCommands": (commands, usages("train", "valid", "test")),
    "Tedlium": (tedlium, [{"release": "release1"}, {"release": "release3"}]),
    "YesNo": (lambda: sounds(8000, "0_1_1_0_0_0_1_0.wav"), [{}]),
    "FakeImage": (lambda: None, [{"num_images": 6, "image_size": (2, 3, 1), "base_seed": 5}]),
}
CASES = {
    " ".join([name, *(f"{key}={value}" for key, value in keywords.items())]): (name, keywords)
    for name, (_, choices) in LAYOUTS.items()
    for keywords in choices
}
#: MindSpore fills these columns with zeros or stray bytes, so their values are left out.
MEANINGLESS = {"Tedlium": "waveform", "FakeImage": "image"}


def shown(value, has_values=True):
    kind = "str" if value.dtype.kind == "U" else value.dtype.name
    if kind == "str" or value.size <= 16:
        content = value.tolist()
    else:
        content = f"{zlib.crc32(np.ascontiguousarray(value).tobytes()):08x}"
    return f"{kind} {list(value.shape)} {content if has_values else ''}"


def opened(ds, name, /, **keywords):
    """It reads the current folder, in order."""
    kind = getattr(ds, f"{name}Dataset")
    first = {"CLUE": ["a.json"], "FakeImage": []}.get(name, [os.getcwd()])
    names = inspect.signature(kind.__init__).parameters
    keywords |= {"decode": True} if "decode" in names else {}
    return kind(*first, shuffle=False, num_parallel_workers=1, **keywords)


def read(ds, title):
    name, keywords = CASES[title]
    LAYOUTS[name][0]()
    dataset = opened(ds, name, **keywords)
    rows = [
        [shown(value, column != MEANINGLESS.get(name)) for column, value in row.items()]
        for row in dataset.create_dict_iterator(1, True)
    ]
    return {"columns": dataset.get_col_names(), "size": dataset.get_dataset_size(), "rows": rows}


if __name__ == "__main__":
    import mindspore.dataset

    lines = []
    for title in CASES:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            try:
                found = read(mindspore.dataset, title)
            except (RuntimeError, ValueError):
                found = None
        lines.append(f"{json.dumps(title)}: {json.dumps(found)}")
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(lines) + "\n}}\n")
