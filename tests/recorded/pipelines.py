"""Dataset pipelines, image transforms and runs of Model, recorded from real MindSpore.

To record them again, run `python -m tests.recorded.pipelines` with MindSpore 2.10 and Pillow.
"""

import importlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

RECORDING = Path(__file__).with_suffix(".json")

#: Each is applied to `image`, of 5 by 6 pixels; `v` is `dataset.vision`.
TRANSFORMS = """
v.Resize(4)(image)
v.Resize((3, 8), v.Inter.NEAREST)(image)
v.Resize((7, 4), v.Inter.BICUBIC)(image)
v.Resize((2, 3), v.Inter.AREA)(image)
v.Resize(3, v.Inter.ANTIALIAS)(v.ToPIL()(image))
v.CenterCrop(3)(image)
v.CenterCrop((2, 8))(image)
v.Crop((1, 2), (2, 3))(image)
v.Pad((1, 0, 2, 1), (1, 2, 3))(image[:2, :2])
v.Pad(1, padding_mode=v.Border.REFLECT)(image[:2, :3])
v.RandomHorizontalFlip(1.0)(image[:2])
v.RandomVerticalFlip(1.0)(image[:, :2])
v.RandomCrop((5, 6))(image)
v.RandomRotation((30, 30))(image)
v.RandomColorAdjust((1.5, 1.5))(image[:2])
v.RandomColorAdjust(saturation=(0.5, 0.5))(image[:2])
v.RandomColorAdjust(contrast=(0.5, 0.5))(image[:2])
v.RandomColorAdjust(hue=(0.2, 0.2))(image[:2])
v.Normalize([100, 110, 120], [50, 60, 70])(image[:2])
v.Rescale(0.5, -1.0)(image[:1])
v.HWC2CHW()(image[:2])
v.ToTensor()(v.ToPIL()(image[:2]))
v.Grayscale(3)(v.ToPIL()(image[:2]))
v.Invert()(image[:1])
v.Equalize()(image)
v.AutoContrast()(image // 2)
v.GaussianBlur(3, 1.0)(image)
v.Decode()(png)
t.TypeCast(ms.float16)(image[0])
t.OneHot(4, 0.1)(np.array(1))
t.PadEnd([4], -1)(np.array([1, 3]))
"""
#: Over `rows()`, which has the columns a (0 to 6) and b.
PIPELINES = """
rows().batch(3)
rows().batch(3, True).repeat(2).skip(1).take(2)
rows().filter(lambda a: a % 2, "a").rename("b", "c").project(["c"])
rows().map(lambda a: (a, a + a), "a", ["x", "y"])
rows().map([lambda b: b + 1, t.TypeCast(ms.int32)], "b")
rows().batch(4, per_batch_map=lambda a, info: ([x + np.int32(info.get_batch_num()) for x in a],), input_columns="a")
rows(num_shards=3, shard_id=1)
rows().take(2) + rows().skip(5)
ds.zip((rows().project("a"), rows().skip(3).project("b")))
rows().split([5, 2], False)[1]
ragged().padded_batch(3, pad_info={"a": ([4], -1)})
ragged().bucket_batch_by_length(["a"], [3], [2, 2], pad_info={})
ds.TextFileDataset(folder + "/lines.txt", shuffle=False, num_shards=2, shard_id=0)
ds.CSVDataset(folder + "/table.csv", column_defaults=[0, 0.5, "none"], shuffle=False)
ds.VOCDataset(folder, "Detection", shuffle=False).project(["bbox", "label", "difficult", "truncate"])
ds.CocoDataset(folder, folder + "/coco.json", shuffle=False).project(["bbox", "category_id", "iscrowd"])
ds.CocoDataset(folder, folder + "/coco.json", "Stuff", shuffle=False).project(["segmentation"])
ds.ImageFolderDataset(folder + "/classes", shuffle=False).project("label")
ds.TFRecordDataset(folder + "/examples.tfrecord", shuffle=False).project(["ids", "name", "score"])
"""  # noqa: E501


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little")


def tfrecord(ids, name, score):
    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    lists = {
        b"score": (2, np.float32(score).tobytes()),
        b"name": (1, name),
        b"ids": (3, bytes(ids)),
    }
    entries = [field(1, key) + field(2, field(n, field(1, v))) for key, (n, v) in lists.items()]
    example = field(1, b"".join(field(1, entry) for entry in entries))
    length = len(example).to_bytes(8, "little")
    return length + masked_crc(length) + example + masked_crc(example)


def write_files(folder, image):
    def put(name, content):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            Image.fromarray(content).save(Path(folder, name))
        else:
            Path(folder, name).write_bytes(content if type(content) is bytes else content.encode())

    put("lines.txt", "one\n\ntwo\nthree\nfour\n")
    put("table.csv", 'n,x,text\n1,2.5,"a, ""b"""\n-3,1e2,c\n')
    put("examples.tfrecord", tfrecord([1, 2], b"ab", 0.5) + tfrecord([3], b"c", 2))
    put("ImageSets/Main/train.txt", "p\nq\n")
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>4</xmax><ymax>6</ymax></bndbox>"
    thing = "<object><name>{}</name><truncated>1</truncated><difficult>0</difficult>{}</object>"
    for name, kinds in (("p", ["dog", "cat"]), ("q", ["cat"])):
        things = "".join(thing.format(kind, box) for kind in kinds)
        put(f"Annotations/{name}.xml", f"<annotation>{things}</annotation>")
        put(f"JPEGImages/{name}.jpg", image)
    for name in ("b/1.png", "b/2.png", "B/1.png", "a/1.png"):
        put(f"classes/{name}", image)
    note = {"bbox": [1, 2.5, 3, 4], "category_id": 7, "iscrowd": 0, "image_id": 2}
    outlines = ([[1, 2, 3, 4]], [[5, 6]])
    document = {
        "images": [{"id": i, "file_name": f"JPEGImages/{n}.jpg"} for i, n in enumerate("pq", 1)],
        "annotations": [note | {"id": i, "segmentation": s} for i, s in enumerate(outlines)],
        "categories": [{"id": 7, "name": "cat", "supercategory": "pet"}],
    }
    put("coco.json", json.dumps(document))


def names(ms, folder):
    ds = importlib.import_module(f"{ms.__name__}.dataset")
    image = np.random.RandomState(0).randint(0, 256, (5, 6, 3)).astype(np.uint8)
    write_files(folder, image)
    Image.fromarray(image).save(png := io.BytesIO(), "png")
    table = [(np.int32(i), np.float32([i, 0.5])) for i in range(7)]
    return {
        "ms": ms,
        "ds": ds,
        "v": importlib.import_module(f"{ds.__name__}.vision"),
        "t": importlib.import_module(f"{ds.__name__}.transforms"),
        "np": np,
        "folder": str(folder),
        "image": image,
        "png": np.frombuffer(png.getvalue(), np.uint8),
        "rows": lambda **options: ds.GeneratorDataset(table, ["a", "b"], shuffle=False, **options),
        "ragged": lambda: ds.GeneratorDataset(lambda: ((np.arange(n),) for n in (1, 4, 2, 3)), "a"),
    }


def described(value):
    array = np.asarray(value)
    kind = "str" if array.dtype.kind == "U" else array.dtype.name
    values = array.astype(float).round(4) if array.dtype.kind == "f" else array
    return [kind, list(array.shape), values.ravel().tolist()]


def contents(dataset):
    rows = dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)
    found = [[described(value) for value in row] for row in rows]
    return [dataset.get_col_names(), dataset.get_dataset_size(), found]


def run_of_model(ms, folder):
    """What callbacks see in `train` and `eval`, the metrics, and the checkpoints that are left."""
    nn, seen = ms.nn, []

    class Watch(ms.train.Callback):
        def note(self, run_context):
            params = run_context.original_args()
            loss = params.net_outputs[0] if params.mode == "eval" else params.net_outputs
            step = [params.get("cur_epoch_num"), params.cur_step_num, params.batch_num]
            seen.append([params.mode, *step, round(float(loss), 4)])

        step_end = epoch_end = note

    x = np.random.RandomState(0).standard_normal((6, 2)).astype(np.float32)
    data = ms.dataset.NumpySlicesDataset((x, np.int32(x[:, 0] > 0)), shuffle=False).batch(2)
    net = nn.Dense(2, 2, "zeros", "zeros")
    loss = nn.SoftmaxCrossEntropyWithLogits(True, "mean")
    model = ms.Model(net, loss, nn.Momentum(net.trainable_params(), 0.5, 0.9), {"acc", "loss"})
    halve = ms.train.LearningRateScheduler(lambda rate, step: rate / 2 if step == 4 else rate)
    for epochs in (3, 1):
        config = ms.CheckpointConfig(2, 0, 3, append_info=["epoch_num", "step_num"])
        saver = ms.ModelCheckpoint("net", str(folder), config)
        model.train(epochs, data, [Watch(), saver, halve])
    metrics = model.eval(data, Watch())
    last = ms.load_checkpoint(saver.latest_ckpt_file_name)
    return {
        "seen": seen,
        "metrics": {name: round(float(value), 4) for name, value in metrics.items()},
        "files": sorted(path.name for path in Path(folder).glob("*.ckpt")),
        "saved": sorted(last),
        "counters": [int(last["epoch_num"]), int(last["step_num"])],
    }


if __name__ == "__main__":
    import mindspore

    with tempfile.TemporaryDirectory() as scratch:
        scope = names(mindspore, scratch)
        found = {call: described(eval(call, scope)) for call in TRANSFORMS.split("\n")[1:-1]}
        found |= {call: contents(eval(call, scope)) for call in PIPELINES.split("\n")[1:-1]}
        found["Model"] = run_of_model(mindspore, Path(scratch, "run"))
    rows = [f"{json.dumps(k)}: {json.dumps(v, separators=(',', ':'))}" for k, v in found.items()]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
