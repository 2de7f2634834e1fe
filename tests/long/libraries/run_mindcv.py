"""mindcv 0.3.0: train.py, validate.py and infer.py, for ResNet-18, ShuffleNetV2 and PiT.

    git clone --branch v0.3.0 https://github.com/mindspore-lab/mindcv
    pip install PyYAML tqdm
    ms2torch run --api 2.2 tests/long/libraries/run_mindcv.py mindcv [--against PYTHON]

Each model trains for an epoch on made-up images, with its published recipe. From that checkpoint it
takes one more step with nothing left to chance, is validated, and classifies an image. With
`--against`, the change of the weights, the metrics and the probabilities are compared with those of
real MindSpore. Nothing is downloaded: the checkpoint stands in for the published weights.
"""

import json
import re
import shutil
import sys

import numpy as np
from entry_points import Checkout, change_of_weights
from PIL import Image

RECIPES = {
    "resnet18": "resnet/resnet_18_ascend.yaml",
    "shufflenet_v2_x0_5": "shufflenetv2/shufflenet_v2_0.5_ascend.yaml",
    "pit_ti": "pit/pit_ti_ascend.yaml",
}
SMALL = "--distribute False --batch_size 4 --epoch_size 1 --num_parallel_workers 1"
SMALL += " --warmup_epochs 0 --decay_epochs 1 --lr 0.001"
CERTAIN = {"shuffle": False, "scale": [1, 1], "ratio": [1, 1], "hflip": 0, "color_jitter": None}
NUMBER = r": (?:np\.float\d+\()?([-\d.e]+)"


def write_images(folder):
    draw = np.random.RandomState(0)
    for split, label, number in np.ndindex(2, 4, 2):
        path = folder / ("train", "val")[split] / f"class{label}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(draw.randint(0, 256, (8, 8, 3), np.uint8)).resize((64, 64)).save(path)
    return path


def check_model(checkout, model):
    scratch, recipe = checkout.scratch, checkout.root / "configs" / RECIPES[model]
    image, data = write_images(scratch / "images"), ["--data_dir", scratch / "images"]
    checkout.run(
        "ours", "train.py", "-c", recipe, *data, *SMALL.split(), "--ckpt_save_dir", "first"
    )
    # train.py reads the epochs that are done from the file's name.
    start = shutil.copyfile(scratch / "first" / f"{model}-1_2.ckpt", scratch / f"{model}-0_0.ckpt")
    loaded = ["--model", model, "--ckpt_path", start, "--num_classes", 1000, *data]

    def trained(side):
        (scratch / "certain.yaml").write_text(json.dumps(CERTAIN | {"ckpt_save_dir": side}))
        one_step = [*SMALL.split(), "--opt", "momentum", "--num_samples", 4]
        checkout.run(side, "train.py", "-c", "certain.yaml", *loaded, *one_step)
        return change_of_weights(start, scratch / side / f"{model}-1_1.ckpt")

    def validated(side):
        printed = checkout.run(side, "validate.py", *loaded, "--num_parallel_workers", 1)
        return re.findall(NUMBER, re.search("{'Top_1.*", printed)[0])

    def classified(side):
        arguments = "--model", model, "--image_path", image
        printed = checkout.run(side, "infer.py", *arguments, folder=checkout.root)
        return re.findall(NUMBER, re.search("^{.*}$", printed, re.M)[0])

    sys.path.insert(0, str(checkout.root))
    from mindcv.models.registry import get_pretrained_cfg

    published = scratch / ".mindspore/models" / get_pretrained_cfg(model)["url"].rpartition("/")[2]
    published.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(start, published)
    checkout.compare(f"{model}, train.py", trained, limit=1e-2)
    checkout.compare(f"{model}, validate.py", validated)
    checkout.compare(f"{model}, infer.py", classified)


if __name__ == "__main__":
    Checkout(__doc__, "2.2", RECIPES).check(check_model)
