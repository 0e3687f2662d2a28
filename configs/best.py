"""The shipped `best`: three readouts over frozen DINOv2-small.

python train.py --config configs/best.py --config.data.root=DIR
    docs/best.md has its data and scores.
"""

from ml_collections import ConfigDict

from jaxsal.training.config import eye_tracking_config


def get_config() -> ConfigDict:
    config = eye_tracking_config()
    config.model.trunk = "dinov2"
    config.model.input_size = (336, 448)
    config.model.view_size = 280
    config.model.width = 48
    config.model.members = 3
    config.mirror = True
    config.train.cache_frozen = True
    config.train.learning_rate = 4e-3
    config.train.epochs = 4
    return config
