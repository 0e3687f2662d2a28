"""MDS-ViTNet's second stage: CNN-Merge on the frozen maps of the first.

Each variant starts from the run that the same variant of mds.py left, or from
--config.stage1=DIR, and uses that run's data.

python train.py --config configs/merge.py
python train.py --config configs/merge.py:paper    The paper reports CC 0.895.
python train.py --config configs/merge.py:small    The shipped mds-small; see docs/mds-small.md.
"""

from ml_collections import ConfigDict

from jaxsal.training import default_config


def get_config(variant: str = "") -> ConfigDict:
    config = default_config("merge")
    config.train.optimizer = "adamw"
    config.train.weight_decay = 0.01
    config.train.learning_rate = 1e-5
    config.train.schedule = "step"
    config.train.halve_every = 10
    config.train.batch_size = 64
    config.train.epochs = 30
    config.train.patience = 5
    config.train.cache_frozen = True

    if variant == "small":
        # So small a network needs few images: those whose names end in 6 to 9.
        config.data.exclude = ("salicon/*", "*[!6-9]")
        config.model.widths = (8, 16, 16)
        config.train.learning_rate = 1e-2
        config.train.clip_norm = 10.0
        config.train.schedule = "cosine"
        config.train.batch_size = 4
        config.train.epochs = 8
    elif not variant:
        config.train.learning_rate = 2e-3
        config.train.schedule = "cosine"
        config.train.batch_size = 4
        config.train.epochs = 5
    elif variant != "paper":
        raise ValueError(f"no variant {variant!r}; there are :paper and :small")
    return config
