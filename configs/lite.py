"""The recipe for `lite`: the readout over MobileNetV3. docs/lite.md has its data and commands.

python train.py --config configs/lite.py:frozen --config.data.root=DIR
    The readout alone, on the ImageNet trunk's features.

python train.py --config configs/lite.py:tuned --config.data.root=DIR
    From that run, with the trunk's later blocks, and with `best` as teacher and guide.

python train.py --config configs/lite.py:sphere --config.data.root=PANORAMAS
    From that run, a second readout that takes a panorama in one pass.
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
        config.teacher = config.guide = "best"
        config.teacher_share = 0.7
        config.repeats = {"web/*": 4, "osie/*": 2}
        config.tuned_blocks = 9
        config.model.hints = 96
        config.model.feature_dropout = 0.05
        config.train.cache_frozen = False
        config.train.augment = True
        config.train.zoom = 0.15
        config.train.learning_rate = 5e-4
        config.train.weight_decay = 0.05
        config.train.batch_size = 8
        config.train.epochs = 9
    elif variant == "sphere":
        config.start = "runs/lite-tuned"
        config.teacher = "best"
        config.teacher_share = 0.5
        config.rotations = 4
        config.repeats = {"head_eye/*": 2, "sitzmann/*": 2}
        config.unmirrored = config.outliers = config.model.sets = ()
        config.model.band = (352, 1024)
        config.model.feature_dropout = 0.2
        config.train.learning_rate = 2e-3
        config.train.batch_size = 4
        config.train.epochs = 2
    else:
        raise ValueError("choose a stage: :frozen, then :tuned, and then :sphere")
    return config
