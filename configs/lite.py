"""The shipped `lite`: the readout over MobileNetV3. docs/lite.md has its data and scores.

python train.py --config configs/lite.py:frozen --config.data.root=DIR
    The readout alone, on the ImageNet trunk's features.

python train.py --config configs/lite.py:tuned --config.data.root=DIR
    From that run, with the trunk's later blocks, and with `best` as a teacher.
"""

from ml_collections import ConfigDict

from jaxsal.training.config import EYE_TRACKING, default_config


def get_config(variant: str = "") -> ConfigDict:
    config = default_config("readout", data=EYE_TRACKING)
    config.data.root = None
    config.train.batch_size = 12
    config.train.optimizer = "adamw"
    config.train.weight_decay = 0.1
    config.train.schedule = "cosine"
    config.model.trunk = "mobilenet"
    config.model.input_size = (288, 384)
    config.model.view_size = 320
    config.model.width = 32

    if variant == "frozen":
        config.train.cache_frozen = True
        config.train.learning_rate = 4e-3
        config.train.epochs = 3
    elif variant == "tuned":
        config.start = "runs/lite-frozen"
        config.teacher = "best"
        config.teacher_share = 0.5
        config.tuned_blocks = 9
        config.model.feature_dropout = 0.05
        config.train.augment = True
        config.train.zoom = 0.15
        config.train.learning_rate = 6e-4
        config.train.weight_decay = 0.02
        config.train.clip_norm = 2.0
        config.train.batch_size = 8
        config.train.epochs = 8
    else:
        raise ValueError("choose a stage: :frozen, and then :tuned")
    return config
