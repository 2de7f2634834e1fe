"""Run this with real MindSpore to write the files in checkpoint_files/ again."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).with_name("checkpoint_files")
KEY = b"sixteen byte key"
MODES = ("AES-GCM", "AES-CBC", "SM4-CBC")
APPENDED = {"epoch": 3, "rate": 0.25, "best": True, "note": "第三 run", "blank": ""}
ARRAYS = {
    **{
        name: (np.arange(6).reshape(2, 3) * 23).astype(name)
        for kind in ("int", "uint", "float")
        for bits in (8, 16, 32, 64)
        if (name := f"{kind}{bits}") != "float8"
    },
    "bool": np.array([True, False]),
    "scalar": np.array(2.5, np.float32),
    "count": np.array(70000, np.int32),
    "层.größe": np.linspace(-1, 1, 40, dtype=np.float32),
}
IMAGE = np.sin(np.arange(2 * 2 * 4 * 4, dtype=np.float32)).reshape(2, 2, 4, 4)


def network(nn):
    return nn.SequentialCell(
        nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Dense(48, 2)
    )


def entries(ms, arrays=ARRAYS):
    return [{"name": name, "data": ms.Tensor(array)} for name, array in arrays.items()]


def with_bfloat16(ms):
    return [*entries(ms), {"name": "bfloat16", "data": ms.Tensor([1.5, -2], ms.bfloat16)}]


def record():
    import mindspore as ms
    from mindspore.train import serialization

    def save(what, name, **options):
        ms.save_checkpoint(what, str(FOLDER / name), **options)
        (FOLDER / name).chmod(0o644)

    FOLDER.mkdir(exist_ok=True)
    save(with_bfloat16(ms), "kinds.ckpt", append_dict=dict(APPENDED), crc_check=True)
    save(entries(ms), "kinds.safetensors", format="safetensors", crc_check=True)
    save([{"name": "q", "data": ms.Tensor(np.int8([33, -3]), ms.qint4x2)}], "int4.ckpt")
    for mode in MODES:
        save(entries(ms), f"{mode}.ckpt", enc_key=KEY, enc_mode=mode)
    ms.set_seed(1)
    net = network(ms.nn)
    net.set_train()(ms.Tensor(IMAGE))
    output = net.set_train(False)(ms.Tensor(IMAGE))
    save(net, "network.ckpt", append_dict={"output": output})
    serialization.SLICE_SIZE = 1
    save(entries(ms, {"long": np.arange(600, dtype=np.float32)}), "sliced.ckpt")


if __name__ == "__main__":
    record()
