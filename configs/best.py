"""The shipped `best`: three readouts over frozen DINOv2-small.

python train.py --config configs/best.py --config.data.root=DIR
    docs/best.md has its data and scores.
"""

from ml_collections import ConfigDict

from jaxsal.training.config import EYE_TRACKING, default_config


def get_config() -> ConfigDict:
    config = default_config("readout", data=EYE_TRACKING)
    config.data.root = None
    config.train.batch_size = 12
    config.train.optimizer = "adamw"
    config.train.weight_decay = 0.1
    config.train.schedule = "cosine"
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
