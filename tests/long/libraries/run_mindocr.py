"""mindocr 0.5.0: its training, evaluation and prediction scripts, for DBNet, CRNN and SVTR.

    git clone --branch v0.5.0 https://github.com/mindspore-lab/mindocr
    pip install addict lmdb pyclipper shapely rapidfuzz matplotlib PyYAML tqdm sentencepiece
    pip install seqeval huggingface_hub pycocotools albumentations==1.3.1 lanms-nova pandas
    pip install beautifulsoup4 lxml python-docx tablepyxl
    ms2torch run --api 2.5 tests/long/libraries/run_mindocr.py mindocr [--against PYTHON]

Each model trains for an epoch on made-up images, with its published recipe at a small size. From
that checkpoint it takes one more step with nothing left to chance, is evaluated, and
predicts. With `--against`, the change of the weights, the metrics and the predictions are compared
with those of real MindSpore. Nothing is downloaded: the backbones start from random weights.

mindocr imports `parallel._transformer` for ABINet. MindSpore 2.7 and 2.10 lack it, so the other
Python needs an earlier release, or stand-ins for those modules.
"""

import copy
import json
import os
import re
import shutil

import cv2
import lmdb
import numpy as np
import yaml
from entry_points import Checkout, change_of_weights

#: By the names that the prediction scripts give them.
RECIPES = {
    "DB_MV3": "det/dbnet/db_mobilenetv3_icdar15.yaml",
    "CRNN": "rec/crnn/crnn_resnet34.yaml",
    "SVTR": "rec/svtr/svtr_tiny.yaml",
}
WORDS, BATCH = ("tea", "cake", "jam", "scone"), 2


def write_data(folder):
    """Each word on a page, with its box, and cut out in a database."""
    (folder / "pages").mkdir(parents=True, exist_ok=True)
    draw, lines = np.random.RandomState(0), []
    with lmdb.open(str(folder / "words")) as database, database.begin(write=True) as records:
        records.put(b"num-samples", str(len(WORDS)).encode())
        for number, word in enumerate(WORDS, 1):
            page, top = draw.randint(200, 256, (128, 128, 3), np.uint8), 16 * number
            cv2.putText(page, word, (12, top + 24), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
            cv2.imwrite(str(folder / "pages" / f"{word}.png"), page)
            box = [[8, top], [112, top], [112, top + 32], [8, top + 32]]
            lines.append(f"{word}.png\t{json.dumps([{'transcription': word, 'points': box}])}\n")
            records.put(b"image-%09d" % number, cv2.imencode(".png", page[top : top + 32])[1].data)
            records.put(b"label-%09d" % number, word.encode())
    (folder / "boxes.txt").write_text("".join(lines))


def made_small(recipe, data):
    recipe["system"] |= {"distribute": False, "val_while_train": False, "log_interval": 1}
    recipe["model"]["backbone"]["pretrained"] = False
    recipe["scheduler"] |= {"num_epochs": 1, "warmup_epochs": 0, "decay_epochs": 1}
    is_detector = recipe["model"]["type"] == "det"
    for stage in (recipe["train"], recipe["eval"]):
        stage["loader"] |= {"batch_size": BATCH, "num_workers": 1}
        places = {"data_dir": "pages", "label_file": "boxes.txt"} if is_detector else {}
        stage["dataset"] |= {"dataset_root": str(data), "data_dir": "words"} | places
        for step in stage["dataset"]["transform_pipeline"]:
            step.get("RandomCropWithBBox", {}).update(crop_size=[128, 128])
            step.get("DetResize", {}).update(target_size=[128, 128])
    if is_detector:
        recipe["postprocess"]["box_thresh"] = 0
    else:
        recipe["loss"]["batch_size"] = BATCH
    return recipe


def made_certain(recipe, start):
    """In float32, with no augmentation, and with an optimizer that magnifies no rounding."""
    recipe["system"] |= {"amp_level": "O0", "amp_level_infer": "O0"}
    recipe["model"]["pretrained"] = recipe["eval"]["ckpt_load_path"] = str(start)
    recipe["optimizer"] = {"opt": "momentum", "momentum": 0.9}
    recipe["scheduler"] |= {"scheduler": "constant", "lr": 1e-4}
    if recipe["model"]["backbone"]["name"] == "SVTRNet":
        recipe["model"]["backbone"] |= {"drop_path_rate": 0.0, "last_drop": 0.0}
    train = recipe["train"]
    train["loader"]["batch_size"] = len(WORDS)
    if "batch_size" in recipe["loss"]:
        recipe["loss"]["batch_size"] = len(WORDS)
    train["ema"] = train["loader"]["shuffle"] = train["dataset"]["shuffle"] = False
    steps = train["dataset"]["transform_pipeline"]
    steps[:] = [step for step in steps if not re.search("Random|Aug", next(iter(step)))]
    return recipe


def check_model(checkout, model):
    scratch = checkout.scratch / model
    write_data(scratch / "data")
    published = yaml.safe_load((checkout.root / "configs" / RECIPES[model]).read_text())
    small, task = made_small(published, scratch / "data"), published["model"]["type"]

    def run(side, script, recipe, name):
        recipe["train"]["ckpt_save_dir"] = str(scratch / name)
        (scratch / "recipe.yaml").write_text(yaml.safe_dump(recipe))
        return checkout.run(side, script, "-c", scratch / "recipe.yaml")

    def last_weights(name):
        return max(path for path in (scratch / name).glob("*.ckpt") if "resume" not in path.name)

    run("ours", "tools/train.py", small, "first")
    (scratch / "start").mkdir()
    start = shutil.copyfile(last_weights("first"), scratch / "start" / "start.ckpt")
    certain = made_certain(copy.deepcopy(small), start)

    def trained(side):
        run(side, "tools/train.py", certain, side)
        return change_of_weights(start, last_weights(side))

    def evaluated(side):
        metrics = re.search("Performance: (.*)", run(side, "tools/eval.py", certain, side))[1]
        return re.findall(r": (?:np\.float\d+\()?([-\d.e]+)", metrics)

    def predicted(side):
        """The corners of the boxes, or the letters and the confidence of each reading."""
        options = [f"--{task}_algorithm", model, f"--{task}_model_dir", start.parent]
        options += ["--image_dir", scratch / "data/pages", "--draw_img_save_dir", scratch / side]
        printed = checkout.run(side, f"tools/infer/text/predict_{task}.py", *options)
        saved = (scratch / side / f"{task}_results.txt").read_text()
        if task == "det":
            return [saved.count("\n"), *re.findall(r"\d+", saved)]
        readings = re.findall(r"'(\w*)', (?:np\.float\d+\()?([\d.e-]+)", printed)
        return [x for text, confidence in readings for x in (confidence, *map(ord, text))]

    checkout.compare(f"{model}, train.py", trained, limit=1e-2)
    checkout.compare(f"{model}, eval.py", evaluated)
    checkout.compare(f"{model}, predict_{task}.py", predicted)


if __name__ == "__main__":
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    Checkout(__doc__, "2.5", RECIPES).check(check_model)
