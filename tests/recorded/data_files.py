"""Data files as people have them, with the rows that real MindSpore reads from each.

To record them again, run `python -m tests.recorded.data_files` with MindSpore 2.10 and Pillow.
"""

import json
import os
import struct
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

RECORDING = Path(__file__).with_suffix(".json")


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def image(name, width=4):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (width, 2)).save(name, "JPEG")
    return os.path.abspath(name)


def box(name="cat", corners=(1, 2, 8, 9), more=""):
    keys = ("xmin", "ymin", "xmax", "ymax")
    sides = "".join(f"<{key}>{corners[i]}</{key}>" for i, key in enumerate(keys[: len(corners)]))
    return f"<object><name>{name}</name>{more}<bndbox>{sides}</bndbox></object>"


def cases(ds):
    def csv(content, **keywords):
        return lambda: ds.CSVDataset(put("f.csv", content), shuffle=False, **keywords)

    def two_csv(first, second):
        return lambda: ds.CSVDataset([put("a.csv", first), put("b.csv", second)], shuffle=False)

    def text(content):
        return lambda: ds.TextFileDataset(put("f.txt", content), shuffle=False)

    def voc(*objects, head="", encoding="utf-8", listing=None, **keywords):
        def make():
            for i, content in enumerate(objects):
                image(f"JPEGImages/{i}.jpg", i + 1)
                xml = f"{head}<annotation>{content}</annotation>"
                put(f"Annotations/{i}.xml", xml.encode(encoding))
            names = "".join(f"{i}\n" for i in range(len(objects)))
            put("ImageSets/Main/train.txt", listing or names)
            return ds.VOCDataset(".", "Detection", shuffle=False, decode=True, **keywords)

        return make

    def coco(*changes, task="Detection", images=(1,), without=(), categories=(1, 2)):
        def make():
            plain = {"image_id": 1, "bbox": [1, 2, 3, 4], "category_id": 1, "iscrowd": 0}
            notes = [{"id": i, **plain, **change} for i, change in enumerate(changes)]
            for i in images:
                image(f"images/{i}.jpg", int(i))
            document = {
                "images": [{"id": i, "file_name": f"{i}.jpg"} for i in images],
                "annotations": [{k: v for k, v in n.items() if k not in without} for n in notes],
                "categories": [
                    {"id": i, "name": f"c{i}", "supercategory": "s", "isthing": 1}
                    for i in categories
                ],
            }
            file = put("c.json", json.dumps(document))
            return ds.CocoDataset("images", file, task, shuffle=False, decode=True)

        return make

    def manifest(*entries, kind="modelarts/image_classification", **keywords):
        def make():
            lines = [
                {
                    "source": image(f"{i}.jpg", i + 1),
                    "usage": usage,
                    "annotation": [{"type": kind, "name": name} for name in names.split()],
                }
                for i, (usage, names) in enumerate(entries)
            ]
            file = put("m.manifest", "".join(json.dumps(line) + "\n" for line in lines))
            return ds.ManifestDataset(file, shuffle=False, decode=True, **keywords)

        return make

    def folder(*names, empty=(), **keywords):
        def make():
            for i, name in enumerate(names):
                image(f"d/{name}", i + 1)
            for name in empty:
                Path("d", name).mkdir()
            return ds.ImageFolderDataset("d", shuffle=False, decode=True, **keywords)

        return make

    def mnist(*starts, extra=b"", **keywords):
        def make():
            for i, start in enumerate(starts):
                head = struct.pack(">4I", 2051, 1, 28, 28)
                put(f"d/{start}-images-idx3-ubyte", head + bytes(784) + extra * 784)
                put(f"d/{start}-labels-idx1-ubyte", struct.pack(">2IB", 2049, 1, i) + extra)
            return ds.MnistDataset("d", shuffle=False, **keywords)

        return make

    def cifar(*names, kind="Cifar10Dataset", **keywords):
        def make():
            labels = 1 if kind == "Cifar10Dataset" else 2
            for i, name in enumerate(names):
                put(f"d/{name}", (bytes([i] * labels) + bytes(3072)) * 10000)
            return getattr(ds, kind)("d", shuffle=False, **keywords).batch(10000).map(max, "label")

        return make

    numbers = {"column_defaults": [7, 0.5]}
    outline = {"segmentation": [[1, 2, 3, 4, 5, 6], [1, 2]]}
    points = {"keypoints": [1, 2, 2], "num_keypoints": 1}
    mixed = ("train", "cat"), ("train", "dog"), ("eval", "ant"), ("EVAL", "dog")
    return {
        "csv: pandas' index column": csv(",a\n0,x\n1,y\n"),
        "csv: a long field": csv("a,b\n" + "x" * 200000 + ",1\n"),
        "csv: whole floats for an int": csv("a,b\n1.0,1\n-2.00,1e3\n", **numbers),
        "csv: a fraction for an int": csv("a,b\n1.5,1\n", **numbers),
        "csv: an exponent for an int": csv("a,b\n1e3,1\n", **numbers),
        "csv: too large an int": csv("a,b\n3000000000,1\n", **numbers),
        "csv: an underscore in a number": csv("a,b\n1_0,1\n", **numbers),
        "csv: spaces round numbers": csv("a,b\n 1 , 2.5 \n+3,-.5\n", **numbers),
        "csv: nan and inf": csv("a,b\n1,nan\n2,-inf\n", **numbers),
        "csv: a unit after a number": csv("a,b\n1,2.5kg\n", **numbers),
        "csv: empty numbers": csv("a,b\n,1\n1,\n", **numbers),
        "csv: empty strings": csv("a,b\n,x\ny,\n", column_defaults=["p", "q"]),
        "csv: a row of empty fields": csv("a,b\nx,y\n,\nz,w\n"),
        "csv: a row of spaces": csv("a,b\nx,y\n , \nz,w\n"),
        "csv: one quoted empty field": csv('a\nx\n""\ny\n'),
        "csv: one field of a space": csv("a\nx\n \ny\n"),
        "csv: blank lines": csv("a\nx\n\ny\n\n"),
        "csv: line ends in quotes": csv('a,b\r\n"x\r\ny","p\rq"\r\n'),
        "csv: CR alone ends lines": csv("a,b\rx,y\rz,w\r"),
        "csv: doubled quotes": csv('a,b\n"x ""y""",z\n'),
        "csv: a quote inside a field": csv('a,b\n5" nail,z\n'),
        "csv: text after a quote": csv('a,b\n"x"y,z\n'),
        "csv: a short row": csv("a,b\nx\n"),
        "csv: a comma ends each line": csv("a,b,\nx,y,\n"),
        "csv: quoted names": csv('"a","b c"\nx,y\n'),
        "csv: spaces round names": csv("a, b\nx, y\n"),
        "csv: one name twice": csv("a,a\nx,y\n"),
        "csv: tabs": csv("a\tb\nx,1\ty\n", field_delim="\t"),
        "csv: names given": csv("a,b\nx,y\n", column_names=["p", "q"]),
        "csv: a NUL": csv("a,b\nx\0y,z\n"),
        "csv: no last line end": csv("a,b\nx,y"),
        "csv: files with other names": two_csv("a,b\n1,2\n", "c,d\n3,4\n"),
        "csv: files with another order": two_csv("a,b\n1,2\n", "b,a\n3,4\n"),
        "text: a stray CR": text("one\rstill one\ntwo\n"),
        "text: CRLF": text("one\r\n\r\ntwo\r\n"),
        "text: CR alone": text("one\rtwo\r"),
        "text: lines of spaces": text("one\n \n\t\ntwo\n"),
        "text: empty lines": text("one\n\n\ntwo"),
        "text: other separators": text("a\x0bb\x0cc\x1cd\x85e\u2028f\n"),
        "text: spaces at the ends": text(" one \n"),
        "voc: GB2312": voc(
            box("猫"), head='<?xml version="1.0" encoding="GB2312"?>', encoding="gb2312"
        ),
        "voc: UTF-8 that says GB2312": voc(
            box("cat"), head='<?xml version="1.0" encoding="GB2312"?>'
        ),
        "voc: a line before the declaration": voc(box(), head='\n<?xml version="1.0"?>'),
        "voc: a bare ampersand": voc("<folder>a & b</folder>" + box()),
        "voc: a word for a flag": voc(box(more="<truncated>Unspecified</truncated>")),
        "voc: flags": voc(box(more="<truncated>1</truncated><difficult>1.0</difficult>")),
        "voc: true for a flag": voc(box(more="<difficult>True</difficult>")),
        "voc: a box at the edge": voc(box(corners=(0, 0, 8, 9)) + box("dog")),
        "voc: only a box at the edge": voc(box(corners=(0, 2, 8, 9)), box("dog")),
        "voc: a box past the edge": voc(box(corners=(-1, 2, 8, 9)) + box("dog")),
        "voc: a box with no width": voc(box(corners=(3, 2, 3, 9)) + box("dog")),
        "voc: a box inside out": voc(box(corners=(8, 2, 3, 9)) + box("dog")),
        "voc: a missing corner": voc(box(corners=(1, 2, 8)) + box("dog")),
        "voc: fractions": voc(box(corners=(1.5, 2.25, " 8.5 ", 9))),
        "voc: an object with no box": voc("<object><name>ant</name></object>" + box()),
        "voc: an object with no name": voc(box("") + box()),
        "voc: spaces round a name": voc(box(" cat ") + box("cat") + box("ant")),
        "voc: parts": voc(box(more=box("hand", (2, 3, 4, 5)).replace("object", "part"))),
        "voc: no object": voc("", box()),
        "voc: chosen classes": voc(box() + box("dog"), box(), class_indexing={"dog": 5}),
        "voc: a list with CRLF": voc(box(), box("dog"), listing="1\r\n0\r\n"),
        "voc: an image listed twice": voc(box(), listing="0\n0\n"),
        "voc: a list with blank lines": voc(box(), listing="0\n\n"),
        "coco: no iscrowd": coco({}, without=["iscrowd"]),
        "coco: no id": coco({}, without=["id"]),
        "coco: null in a box": coco({"bbox": [None, 2, 3, 4]}),
        "coco: text in a box": coco({"bbox": ["1", 2, 3, 4]}),
        "coco: a short box": coco({}, {"bbox": [1, 2, 3]}),
        "coco: an empty box": coco({"bbox": []}),
        "coco: an unknown category": coco({"category_id": 9}),
        "coco: a negative category": coco({"category_id": -1}, categories=[-1]),
        "coco: a fraction for a category": coco({"category_id": 1.5}),
        "coco: a whole float for a category": coco({"category_id": 2.0}),
        "coco: true for iscrowd": coco({"iscrowd": True}),
        "coco: an image with no annotation": coco({"image_id": 2}, images=(1, 2)),
        "coco: an annotation with no image": coco({}, {"image_id": 7}),
        "coco: text for one image's id": coco({}, {"image_id": "2"}, images=(1, 2)),
        "coco: images out of order": coco({}, {"image_id": 2, "category_id": 2}, images=(2, 1)),
        "coco: outlines": coco(outline, {"segmentation": {"counts": [3, 4]}}, task="Stuff"),
        "coco: a compressed mask": coco({"segmentation": {"counts": "52"}}, task="Stuff"),
        "coco: keypoints": coco(points, points, task="Keypoint"),
        "coco: uneven keypoints": coco(points, {**points, "keypoints": [1]}, task="Keypoint"),
        "coco: a panoptic area": coco(
            {
                "segments_info": [
                    {"bbox": [1, 2, 3, 4], "category_id": 1, "iscrowd": 0, "area": 2.5}
                ]
            },
            task="Panoptic",
        ),
        "manifest: training": manifest(*mixed),
        "manifest: evaluation": manifest(*mixed, usage="eval"),
        "manifest: several labels": manifest(("train", "dog cat"), ("train", "ant")),
        "manifest: no label": manifest(("train", ""), ("train", "ant")),
        "manifest: inference": manifest(("inference", ""), ("inference", "a"), usage="inference"),
        "manifest: chosen classes": manifest(*mixed, class_indexing={"dog": 4}),
        "manifest: another kind of label": manifest(
            ("train", "a"), kind="modelarts/object_detection"
        ),
        "folder: order": folder("b/1.jpg", "B/1.jpg", "10/2.jpg", "10/10.jpg", "9/1.jpg"),
        "folder: an empty class": folder("a/1.jpg", "c/1.jpg", empty=["b"]),
        "folder: a folder in a class": folder("a/1.jpg", "a/more/2.jpg", "b/1.jpg"),
        "folder: no suffix": folder("a/1", "a/2.jpeg"),
        "folder: suffixes": folder("a/1.jpg", "a/2.JPG", "a/3.png", extensions=[".jpg"]),
        "folder: a hidden image": folder("a/.1.jpg", "a/2.jpg"),
        "folder: a hidden class": folder(".ipynb_checkpoints/1.jpg", "a/1.jpg"),
        "folder: an empty hidden class": folder("a/1.jpg", empty=[".ipynb_checkpoints"]),
        "folder: chosen classes": folder("a/1.jpg", "b/1.jpg", class_indexing={"b": 3}),
        "folder: a chosen class that is absent": folder("a/1.jpg", class_indexing={"a": 1, "z": 0}),
        "mnist: both parts": mnist("train", "t10k"),
        "mnist: another prefix": mnist("my-train", "train", usage="train"),
        "mnist: more than its header says": mnist("train", extra=b"\1"),
        "cifar: names": cifar("data_batch_1.bin", "my_data_batch_2.bin", "test_batch.bin"),
        "cifar: training": cifar("data_batch_1.bin", "a_data_batch_2.bin", usage="train"),
    }


def rows_of(make):
    """Each row, by column. An image shows as its width."""

    def shown(name, value):
        if name == "image":
            return value.shape[-2]
        is_long = value.dtype.kind == "U" and value.size == 1 and len(value.item()) > 99
        return len(value.item()) if is_long else str(value.tolist())

    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            rows = make().create_dict_iterator(1, True)
            return [{key: shown(key, np.asarray(row[key])) for key in sorted(row)} for row in rows]
        finally:
            os.chdir(before)


if __name__ == "__main__":
    import mindspore.dataset

    lines = []
    for title, case in cases(mindspore.dataset).items():
        try:
            found = rows_of(case)
        except (RuntimeError, ValueError):
            found = None
        lines.append(f"{json.dumps(title)}: {json.dumps(found)}")
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(lines) + "\n}}\n")
