"""How each drawn project is started: its own flags and settings, made as small as they allow."""

from collections.abc import Callable
from typing import NamedTuple

from tests.long.official_models import data


class Project(NamedTuple):
    data: Callable[[], None]
    #: The arguments of its train.py. DATA stands for the data's folder.
    arguments: str
    #: The file that holds its settings, and the new text of those that no flag reaches.
    settings: str = ""
    changes: tuple[str, ...] = ()


def changed(*lines):
    return tuple(change for line in lines for change in line.split("; "))


RCNN = changed(
    "batch_size: 1; coco_root: DATA",
    "num_bboxes_stage2: 64; num_expected_pos_stage2: 4; num_expected_neg_stage2: 12",
    "num_expected_total_stage2: 12; roi_sample_num: 16; rpn_proposal_nms_pre: 64",
    "rpn_proposal_nms_post: 64; rpn_proposal_max_num: 64",
)
SMALL_RCNN = RCNN + changed("img_width: 128; img_height: 128")
FEATURES = [[size, size] for size in (32, 16, 8, 4, 2)]
PROJECTS = {
    "cv/Efficientnet/efficientnet-b0": Project(
        data.cifar,
        "--config_path efficientnet_b0_cifar10_config.yaml --data_path DATA --batch_size 2 "
        "--resize_value 64 --platform CPU",
    ),
    "cv/Efficientnet/efficientnet-b3": Project(
        data.image_folders, "--dataset_path DATA/train", "src/config.py", changed("batch_size: 1")
    ),
    "cv/Arcface": Project(
        data.image_folders, "--data_url DATA/train --device_num 1 --batch_size 2 --num_classes 8"
    ),
    "nlp/LSTM": Project(
        data.reviews, "--preprocess_path DATA --batch_size 2 --embed_size 8 --num_hiddens 8"
    ),
    "cv/FasterRCNN": Project(
        data.coco_and_backbone,
        "--mindrecord_dir DATA/records --pre_trained DATA/backbone.ckpt",
        "default_config.yaml",
        SMALL_RCNN,
    ),
    "nlp/Transformer": Project(
        data.translations,
        "--data_path DATA/pairs --batch_size 2 --vocab_size 100 --hidden_size 64 "
        "--intermediate_size 64 --num_hidden_layers 2 --config_path default_config.yaml",
        "default_config.yaml",
        changed("bucket_boundaries: [16]"),
    ),
    "audio/DeepSpeech2": Project(
        data.transcripts,
        "--device_target CPU",
        "src/config.py",
        changed(
            "train_manifest: 'DATA/manifest.csv'; batch_size: 1; hidden_size: 16; hidden_layers: 2"
        ),
    ),
    "cv/MobileNet/mobilenetv3": Project(
        data.cifar,
        "--dataset_path DATA --device_target CPU",
        "src/config.py",
        changed("batch_size: 2"),
    ),
    "cv/MaskRCNN/maskrcnn_resnet50": Project(
        data.coco_and_backbone,
        "--pre_trained DATA/backbone.ckpt",
        "default_config.yaml",
        SMALL_RCNN + changed(f"feature_shapes: {FEATURES}; num_bboxes: 4092; base_step: 600"),
    ),
    "cv/ShuffleNet/shufflenetv2": Project(
        data.image_folders, "--dataset_path DATA --overwrite_config True --train_batch_size 2"
    ),
    "cv/MaskRCNN/maskrcnn_mobilenetv1": Project(
        data.coco,
        "--pre_trained=",
        "default_config.yaml",
        RCNN,
    ),
    "cv/OpenPose": Project(
        data.poses,
        "--imgpath_train DATA/train2017 --jsonpath_train DATA/annotations/instances_train2017.json "
        "--maskpath_train DATA --batch_size 1",
    ),
    "cv/DeepLabv3": Project(
        data.mask_records,
        "--data_file DATA/records --batch_size 2 --crop_size 65 --device_target CPU",
    ),
    "cv/VGG/vgg19": Project(data.cifar, "--data_dir DATA --batch_size 1"),
    "cv/RetinaNet": Project(
        data.box_records,
        "--mindrecord_dir DATA --batch_size 2 --num_retinanet_boxes 3069",
        "config/default_config.yaml",
        changed("img_shape: [128, 128]; feature_size: [16, 8, 4, 2, 1]"),
    ),
    "cv/Inception/xception": Project(
        data.image_folders,
        "--train_data_dir DATA/train",
        "default_config.yaml",
        changed("batch_size: 1"),
    ),
    "audio/MELGAN": Project(data.spectrograms, "--data_path DATA --batch_size 1"),
    "cv/PointNet": Project(data.shape_parts, "--data_url DATA --batchSize 2"),
    "cv/YOLOX": Project(
        data.coco,
        "--config_path yolox_darknet53.yaml --data_dir DATA --per_batch_size 2 --ckpt_dir .",
        "yolox_darknet53.yaml",
        changed("input_size: [96, 96]"),
    ),
    "cv/CTPN": Project(
        data.text_records,
        "--task_type Finetune --finetune_dataset_file DATA/records --img_width 128 "
        "--img_height 128",
    ),
    "cv/Efficientnet/efficientnetv2": Project(
        data.image_folders,
        "--config src/configs/effnetv2_s_finetune.yaml",
        "src/configs/effnetv2_s_finetune.yaml",
        changed("data_url: DATA; batch_size: 2; image_size: 64; pretrained: ''"),
    ),
    "cv/VGG/vgg16": Project(
        data.cifar,
        "--data_dir DATA --batch_size 2",
        "cifar10_config.yaml",
        changed("image_size: [32, 32]"),
    ),
    "cv/YOLOv4": Project(
        data.coco,
        "--data_dir DATA --per_batch_size 2 --is_distributed 0",
        "default_config.yaml",
        changed("multi_scale: [[96, 96]]"),
    ),
    "cv/ResNet": Project(
        data.cifar,
        "--config_path config/resnet18_cifar10_config.yaml --data_path DATA --batch_size 2 "
        "--train_image_size 64 --output_dir out",
    ),
    "cv/Efficientnet/efficientnet-b1": Project(
        data.image_folders, "--data_path DATA/train --train_path . --batchsize 2"
    ),
    "cv/MobileNet/mobilenetv1": Project(data.cifar, "--dataset_path DATA --batch_size 2"),
    "nlp/GPT": Project(
        data.tokens,
        "--data_path DATA --sink_size 2 --model_parallel_num 1",
        "train.py",
        changed("seq_length: 16; embedding_size: 64; num_layers: 2"),
    ),
    "cv/PointNet2": Project(data.shapes, "--data_path DATA --batch_size 2"),
    "audio/LPCNet": Project(
        data.excitations, "DATA/features.f32 DATA/samples.u8 out --batch-size 1"
    ),
    "cv/RetinaFace_ResNet50": Project(
        data.faces,
        "",
        "src/config.py",
        changed(
            "batch_size: 2; image_size: 128; num_anchor: 672; pretrain: False",
            "training_dataset: 'DATA/label.txt'",
        ),
    ),
}
