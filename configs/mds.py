"""MDS-ViTNet's first stage: the trunk and both decoders (Polezhaev et al. 2024).

python train.py --config configs/mds.py
    A narrow network on the ImageNet trunk and small images, on the built-in synthetic sample.

python train.py --config configs/mds.py:paper --config.data.root=DIR
    The published recipe, for SALICON and part of CAT2000. The paper reports CC 0.891 and 0.898.

python train.py --config configs/mds.py:small --config.data.root=DIR
    The first stage of the shipped mds-small; docs/mds-small.md has its data and scores.
"""

from ml_collections import ConfigDict

from jaxsal.training.config import EYE_TRACKING, default_config


def get_config(variant: str = "") -> ConfigDict:
    config = default_config("mds")
    config.data.sigma = 19.0  # Pixels, as in SALICON.
    config.train.optimizer = "adam8bit"
    config.train.learning_rate = 1e-5
    config.train.schedule = "step"
    config.train.halve_every = 10
    config.train.batch_size = 4
    config.train.epochs = 15
    config.train.patience = 5
    config.train.augment = True

    if variant == "paper":
        config.data.root = None
        # The paper keeps 13 of CAT2000's categories without naming them. This choice is ours.
        drawn = "Art", "BlackWhite", "Cartoon", "Fractal", "LineDrawing", "Pattern", "Sketch"
        config.data.exclude = tuple(f"*{category}/[0-9][0-9][0-9]" for category in drawn)
    elif variant == "small":
        config.data.root = None
        with config.unlocked():
            config.data.sigmas = EYE_TRACKING.sigmas
        config.data.exclude = EYE_TRACKING.exclude
        config.model.freeze_trunk = True
        config.model.encoder_widths = (64, 64, 16)
        config.model.encoder_heads = (1, 1, 1)
        config.model.decoder_widths = (16, 8, 8, 4)
        config.model.feature_norm = True
        config.model.feature_dropout = 0.15
        config.model.sampled_tokens = 128
        config.train.optimizer = "adamw"
        config.train.learning_rate = 2e-3
        config.train.weight_decay = 0.1
        config.train.clip_norm = 10.0
        config.train.schedule = "cosine"
        config.train.batch_size = 4
        config.train.epochs = 6
        config.train.patience = 0
        config.train.augment = False
        config.train.cache_frozen = True
    elif not variant:
        config.model.input_size = (96, 128)
        config.model.encoder_widths = (64, 64, 32)
        config.model.encoder_heads = (2, 2, 1)
        config.model.decoder_widths = (32, 16, 16, 8)
        config.train.learning_rate = 5e-4
        config.train.epochs = 4
    else:
        raise ValueError(f"no variant {variant!r}; there are :paper and :small")
    return config
