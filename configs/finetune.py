"""Fine-tune a shipped model's readout on your own images and gaze, flat or 360°.

python train.py --config configs/finetune.py --config.data.root=DIR         From `lite`.
python train.py --config configs/finetune.py:best --config.data.root=DIR    From `best`.
"""

from ml_collections import ConfigDict

from jaxsal.checkpoints.loading import describe_saved
from jaxsal.training import default_config


def get_config(start: str = "lite") -> ConfigDict:
    """`start` may also be the folder of an earlier run."""
    config = default_config("readout", start=start)
    config.model = describe_saved(start)["settings"]
    config.model.sets = ()
    config.data.root = None
    config.data.usual_sigma = True
    config.mirror = True
    config.keep_statistics = True  # A few images would give poor ones.
    config.train.cache_frozen = True
    config.train.optimizer = "adamw"
    config.train.learning_rate = 1e-3
    config.train.weight_decay = 0.01
    config.train.clip_norm = 2.0
    config.train.schedule = "cosine"
    config.train.batch_size = 4
    config.train.epochs = 8
    config.train.patience = 3
    return config
