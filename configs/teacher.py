"""A teacher for `lite` and `best`: readouts over DINOv2-base and SigLIP 2. It is not shipped.

python train.py --config configs/teacher.py --config.data.root=DIR
    docs/best.md has its scores.
"""

from ml_collections import ConfigDict

from jaxsal.models.readout.shipped import shipped_config


def get_config() -> ConfigDict:
    config = shipped_config()
    config.model.trunk = "dinov2-base+siglip2"
    config.model.input_size = (336, 448)
    config.model.width = 48
    config.model.context = 1
    config.model.members = 3
    config.model.feature_dropout = 0.25
    config.train.precision = "bfloat16"
    config.train.epochs = 4
    return config
