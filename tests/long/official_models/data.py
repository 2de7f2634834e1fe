"""A few random samples, in the forms that the official projects read."""

import json
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import wavfile

import ms2torch as ms
from tests.long.zoo_data import chance, write_records
from tests.recorded.data_files import put

COUNT = 4


def photo(name, size=128):
    pixels = chance.randint(0, 60, (size, size, 3)).astype(np.uint8)
    pixels[size // 8 : -size // 8, size // 4 : -size // 4] += 170
    Image.fromarray(pixels).save(put(name, ""))
    return Path(name).read_bytes()


def sound(name, rate, samples):
    wavfile.write(put(name, ""), rate, np.int16(chance.randn(samples) * 3000))


def image_folders():
    for part in ("train", "val"):
        for i in range(COUNT):
            photo(f"{part}/{i % 2}/{i}.jpg", 112)


def cifar():
    rows = np.c_[np.arange(COUNT), chance.randint(0, 256, (COUNT, 3072))]
    for folder in (".", "cifar-10-batches-bin"):
        for name in ("data_batch_1", "test_batch"):
            put(f"{folder}/{name}.bin", np.uint8(rows).tobytes())


def coco(keypoints=False):
    note = {"category_id": 1, "iscrowd": 0, "bbox": [32, 16, 64, 96], "area": 64 * 96}
    note["segmentation"] = [[32, 16, 96, 16, 96, 112, 32, 112]]
    if keypoints:
        points = np.c_[chance.randint(32, 96, (17, 2)), [2] * 17]
        note |= {"keypoints": points.ravel().tolist(), "num_keypoints": 17}
    document = {
        "images": [
            {"id": i, "file_name": f"{i}.jpg", "width": 128, "height": 128} for i in range(COUNT)
        ],
        "annotations": [note | {"id": i, "image_id": i} for i in range(COUNT)],
        "categories": [{"id": 1, "name": "person"}],
    }
    for part in ("train2017", "val2017"):
        put(f"annotations/instances_{part}.json", json.dumps(document))
        for i in range(COUNT):
            photo(f"{part}/{i}.jpg")


def poses():
    coco(keypoints=True)


def box_records():
    """RetinaNet reads its boxes as top, left, bottom, right."""
    boxes = np.int32([[16, 32, 112, 96, 1]])
    row = {"img_id": np.int32([0]), "image": photo("a.jpg"), "annotation": boxes}
    write_records("retinanet.mindrecord0", [row] * COUNT)


def text_records():
    boxes = np.int32([[left, 40, left + 16, 80, 1] for left in range(16, 112, 16)])
    write_records("records", [{"image": photo("a.jpg"), "annotation": boxes}] * COUNT)


def mask_records():
    Image.fromarray(np.uint8(chance.randint(0, 21, (128, 128)))).save("a.png")
    write_records(
        "records", [{"data": photo("a.jpg"), "label": Path("a.png").read_bytes()}] * COUNT
    )


def faces():
    marks = " ".join(f"{40 + 10 * i}.0 {50 + 5 * i}.0 0.0" for i in range(5))
    photo("images/a.jpg")
    put("label.txt", f"# a.jpg\n32 32 64 64 {marks} 0.9\n" * COUNT)


def reviews():
    np.savetxt("weight.txt", chance.randn(20, 8))
    rows = [{"label": i % 2, "feature": np.int32(chance.randint(0, 20, 500))} for i in range(COUNT)]
    for part in ("train", "test"):
        write_records(f"aclImdb_{part}.mindrecord0", rows)


def translations():
    row = {}
    for side in ("source_eos", "target_sos", "target_eos"):
        row |= {f"{side}_ids": chance.randint(1, 100, 16), f"{side}_mask": np.ones(16, np.int64)}
    write_records("pairs_16_00", [row] * COUNT)


def tokens():
    write_records("a.mindrecord", [{"input_ids": chance.randint(0, 999, 17)} for _ in range(8)])


def shape_parts():
    put("synsetoffset2category.txt", "Chair 1\n")
    np.savetxt(put("1/points/a.pts", ""), chance.randn(300, 3))
    np.savetxt(put("1/points_label/a.seg", ""), chance.randint(1, 5, 300), "%d")
    for part in ("train", "test"):
        put(f"train_test_split/shuffled_{part}_file_list.json", json.dumps(["data/1/a"] * COUNT))


def shapes():
    put("modelnet40_shape_names.txt", "bed\ncup\n")
    for part in ("train", "test"):
        put(f"modelnet40_{part}.txt", "bed_1\ncup_1\n" * 2)
    for name in ("bed", "cup"):
        np.savetxt(put(f"{name}/{name}_1.txt", ""), chance.randn(1024, 6), delimiter=",")


def spectrograms():
    for i in range(COUNT):
        sound(f"wav/{i}.wav", 22050, 40 * 256)
        np.save(put(f"mel/{i}.npy", ""), np.float32(chance.randn(80, 40) - 5))


def transcripts():
    sound("a.wav", 16000, 16000 * 13)
    put("manifest.csv", f"{Path('a.wav').absolute()},{Path(put('a.txt', 'A B')).absolute()}\n" * 2)


def excitations():
    put("samples.u8", np.uint8(chance.randint(0, 256, 4 * 2400 * 3)).tobytes())
    put("features.f32", np.float32(chance.rand(15 * 36 * 4)).tobytes())


def coco_and_backbone():
    """The R-CNNs start every weight of ResNet-50 at 0.01, which overflows, and load a real one."""
    coco()
    shapes, before = {"conv1": (64, 3, 7, 7)}, 64
    for stage, blocks in enumerate((3, 4, 6, 3)):
        width = 64 << stage
        shapes[f"layer{stage + 1}.0.conv_down_sample"] = (4 * width, before, 1, 1)
        for block in range(blocks):
            sizes = (width, before, 1, 1), (width, width, 3, 3), (4 * width, width, 1, 1)
            shapes |= {f"layer{stage + 1}.{block}.conv{i}": size for i, size in enumerate(sizes, 1)}
            before = 4 * width
    weights = {
        f"backbone.{name}.weight": ms.Tensor(
            np.float32(chance.randn(*size) / np.prod(size[1:]) ** 0.5)
        )
        for name, size in shapes.items()
    }
    ms.save_checkpoint(weights, "backbone.ckpt")
