"""The temporal network, over a still model. docs/video.md has its data and scores.

python train.py --config configs/video.py --config.data.root=DIR         Over `lite`.
python train.py --config configs/video.py:best --config.data.root=DIR    Over `best`.
"""

from ml_collections import ConfigDict

from jaxsal.training import default_config


def get_config(base: str = "lite") -> ConfigDict:
    """`base` may be any flat model, such as the folder of a fine-tuned run."""
    config = default_config("temporal")
    config.model.base = base
    config.data.root = None
    config.data.usual_sigma = True
    config.train.optimizer = "adamw"
    config.train.learning_rate = 3e-3
    config.train.weight_decay = 0.1
    config.train.clip_norm = 2.0
    config.train.schedule = "cosine"
    config.train.batch_size = 16
    config.train.epochs = 10
    return config
