"""mindyolo 0.5.0: train.py, test.py and demo/predict.py, for YOLOX, YOLOv8 and YOLO11.

    git clone --branch v0.5.0 https://github.com/mindspore-lab/mindyolo
    pip install PyYAML tqdm pycocotools albumentations==1.3.1 setuptools==80.9.0
    ms2torch run --api 2.5 tests/long/libraries/run_mindyolo.py mindyolo [--against PYTHON]

Each model trains for an epoch on made-up images, with its published recipe at a small size. From
that checkpoint it takes three steps with nothing left to chance, detects objects in an image, and
is evaluated. Its own best detections are the ground truth, so that the precision is not zero. With
`--against`, the gradients, the detections and the metrics are compared with those of
real MindSpore. Nothing is downloaded.
"""

import ast
import json
import re
import shutil
import sys

import cv2
import mindspore as ms
import numpy as np
import yaml
from entry_points import Checkout

RECIPES = {
    "yolox": "yolox/yolox-nano.yaml",
    "yolov8": "yolov8/yolov8n.yaml",
    "yolov11": "yolov11/yolov11-n.yaml",
}
SIZE, IMAGES, BEST = 128, 4, 8
PLAIN = [
    {"func_name": "letterbox", "scaleup": False},
    {"func_name": "label_norm", "xyxy2xywh_": True},
    {"func_name": "label_pad", "padding_size": 160, "padding_value": -1},
    {"func_name": "image_norm", "scale": 255.0},
    {"func_name": "image_transpose", "bgr2rgb": True, "hwc2chw": True},
]


def write_data(folder):
    """A rectangle on noise in each image. Gives the images."""
    draw, images = np.random.RandomState(0), []
    for kind in ("images", "labels", "annotations"):
        (folder / kind).mkdir(parents=True)
    for number in range(IMAGES):
        image = draw.randint(0, 256, (SIZE, SIZE, 3), np.uint8)
        corner, extent = draw.randint(4, 56, 2), draw.randint(30, 66, 2)
        cv2.rectangle(image, corner.tolist(), (corner + extent).tolist(), (60 * number, 200, 9), -1)
        cv2.imwrite(str(folder / "images" / f"{number}.png"), image)
        box = np.concatenate([corner + extent / 2, extent]) / SIZE
        (folder / "labels" / f"{number}.txt").write_text(" ".join(map(str, [number, *box])))
        images.append(image)
    (folder / "all.txt").write_text("".join(f"./images/{n}.png\n" for n in range(IMAGES)))
    (folder / "same.txt").write_text("./images/0.png\n" * 3)
    return np.stack(images)


def write_truth(folder, found):
    """In COCO's format, for the first image."""
    boxes = list(zip(found["category_id"], found["bbox"], strict=True))[:BEST]
    truth = {
        "info": {},
        "images": [{"id": number} for number in range(IMAGES)],
        "categories": [{"id": number} for number in range(80)],
        "annotations": [
            {"id": i, "image_id": 0, "category_id": kind, "bbox": box, "iscrowd": 0}
            | {"area": box[2] * box[3]}
            for i, (kind, box) in enumerate(boxes, 1)
        ],
    }
    (folder / "annotations/instances_val2017.json").write_text(json.dumps(truth))


def made_small(recipe, data):
    recipe |= {"img_size": SIZE, "epochs": 1, "per_batch_size": 2, "log_interval": 1}
    recipe |= {"weight": "", "callback": [], "summary": False, "sync_bn": False}
    recipe["optimizer"] |= {"warmup_epochs": 0, "min_warmup_step": 0, "cooldown_epochs": 0}
    if "input_size" in recipe["loss"]:
        recipe["loss"]["input_size"] = [SIZE, SIZE]
    listing, steps = str(data / "all.txt"), recipe["data"]["train_transforms"]
    recipe["data"] |= {"dataset_name": "shapes", "train_set": listing, "val_set": listing}
    recipe["data"]["num_parallel_workers"] = 1
    recipe["data"]["train_transforms"] = steps["trans_list"][0] if "trans_list" in steps else steps
    return recipe


def made_certain(recipe, start):
    """In float32, on one plain image. The last step is not logged: that would read past the end of
    the list of rates, which only Ascend allows."""
    changes = {"weight": str(start), "ms_amp_level": "O0", "per_batch_size": 1, "ema": False}
    changes |= {"device_target": "CPU", "log_interval": 2, "conf_thres": 1e-5}
    same = recipe["data"]["train_set"].replace("all.txt", "same.txt")
    data = recipe["data"] | {"train_transforms": PLAIN, "train_set": same}
    return recipe | changes | {"data": data, "optimizer": recipe["optimizer"] | {"lr_init": 1e-12}}


def with_batch_statistics(recipe, trained, images, start):
    """After two steps the running averages are so far off that no image would reach the head."""
    from mindyolo.models import create_model
    from mindyolo.utils.config import Config

    settings = Config(recipe).network
    net = create_model(settings.model_name, settings, 3, 80, checkpoint_path=str(trained))
    for _, cell in net.cells_and_names():
        if isinstance(cell, ms.nn.BatchNorm2d):
            cell.bn_train = ms.ops.BatchNorm(True, cell.eps, momentum=1.0)
    net.set_train()(ms.Tensor(images[..., ::-1].transpose(0, 3, 1, 2) / 255, ms.float32))
    ms.save_checkpoint(net, str(start))


def check_model(checkout, model):
    sys.path.insert(0, str(checkout.root))
    from mindyolo.utils.config import load_config

    scratch = checkout.scratch / model
    images, start = write_data(scratch / "data"), scratch / "start.ckpt"
    published = load_config(str(checkout.root / "configs" / RECIPES[model]))[0]
    small = made_small(published, scratch / "data")
    certain = made_certain(small, start)
    # The demo expects an installed package.
    (scratch / "mindyolo").symlink_to(checkout.root / "mindyolo")
    demo = shutil.copy(checkout.root / "demo/predict.py", scratch)

    def run(side, script, recipe, *arguments):
        (scratch / "net.yaml").write_text(yaml.safe_dump(recipe))
        return checkout.run(side, script, "-c", scratch / "net.yaml", *arguments)

    def weights_after(side, recipe, name):
        run(side, "train.py", recipe, "--save_dir", scratch / name)
        return next((scratch / name).glob("*/weights/net-1_*.ckpt"))

    def moments(side):
        """They sum the gradients. A rate that moved the weights would magnify rounding."""
        saved = weights_after(side, certain, side).with_name("optim_net.ckpt")
        found = sorted(ms.load_checkpoint(str(saved)).items())
        return np.concatenate([v.asnumpy().ravel() for k, v in found if k.startswith("moments.")])

    def detected(side):
        printed = run(side, demo, certain, "--image_path", scratch / "data/images/0.png")
        found = ast.literal_eval(re.search("Predict result is: (.*)", printed)[1])
        if side == "ours":
            write_truth(scratch / "data", found)
        best = [found[key][:BEST] for key in ("category_id", "bbox", "score")]
        return np.concatenate([np.ravel(part) / np.max(part) for part in best])

    def evaluated(side):
        return re.findall(r"maxDets= *\d+ \] = +([-\d.]+)", run(side, "test.py", certain))

    with_batch_statistics(small, weights_after("ours", small, "first"), images, start)
    checkout.compare(f"{model}, predict.py", detected)
    checkout.compare(f"{model}, test.py", evaluated)
    checkout.compare(f"{model}, train.py", moments, limit=1e-2)


if __name__ == "__main__":
    Checkout(__doc__, "2.5", RECIPES).check(check_model)
