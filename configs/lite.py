"""A recipe for `lite`: the readout over MobileNetV3. docs/lite.md has its data.

python train.py --config configs/lite.py:frozen --config.data.root=DIR
    The readout alone, on the ImageNet trunk's features.

python train.py --config configs/lite.py:tuned --config.data.root=DIR
    From that run, with most of the trunk, and with `best` as a teacher.
"""

from ml_collections import ConfigDict

from jaxsal.models.readout.shipped import shipped_config


def get_config(variant: str = "") -> ConfigDict:
    config = shipped_config()
    config.model.trunk = "mobilenet"
    config.model.input_size = (288, 384)
    config.model.view_size = 320
    config.model.width = 32

    if variant == "frozen":
        config.train.epochs = 3
    elif variant == "tuned":
        config.start = "runs/lite-frozen"
        config.teacher = "best"
        config.teacher_share = 0.7
        config.tuned_blocks = 12
        config.model.feature_dropout = 0.05
        config.train.cache_frozen = False
        config.train.augment = True
        config.train.zoom = 0.25
        config.train.learning_rate = 8e-4
        config.train.weight_decay = 0.05
        config.train.batch_size = 8
        config.train.epochs = 12
    else:
        raise ValueError("choose a stage: :frozen, and then :tuned")
    return config
