"""The recipe for `best`: four readouts over frozen DINOv2-small.

python train.py --config configs/best.py --config.data.root=DIR --config.teacher=RUN
    CC 0.89 on OSIE. docs/best.md has its data and its teacher.
"""

from ml_collections import ConfigDict

from jaxsal.models.readout.shipped import shipped_config


def get_config() -> ConfigDict:
    config = shipped_config()
    config.model.trunk = "dinov2"
    config.model.input_size = (336, 448)
    config.model.view_size = 280
    config.model.width = 48
    config.model.context = 1
    config.model.members = 4
    config.model.feature_dropout = 0.1
    config.teacher_share = 0.6
    config.mirror = True
    config.unmirrored = ("web/*", "discs/*", "unlabelled/*")
    config.train.epochs = 3
    return config
