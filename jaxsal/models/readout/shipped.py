"""What the configs of `lite`, `best` and their teacher have in common."""

from dataclasses import replace

from ml_collections import ConfigDict

from jaxsal.training.config import EYE_TRACKING, default_config


def shipped_config() -> ConfigDict:
    sigmas = EYE_TRACKING.sigmas | {"tis": 16.0, "web": 19.0}
    data = replace(EYE_TRACKING, sigmas=sigmas)
    config = default_config("readout", data=data, repeats={"web/*": 4})
    config.data.root = None
    config.model.keeps_aspect = True
    config.model.sets = tuple(sigmas)
    config.outliers = ("tis",)  # Its people kept far closer to the centre than any others.
    config.unmirrored = ("web/*", "unlabelled/page*", "unlabelled/collage*", "unlabelled/poster*")
    # Fitted over `best` by `benchmarks/sphere.py`. On the sphere, `lite` learns from `best`.
    config.model.gaze.update(gain=0.7, blur=4.75, scale=36.67, power=2.36, floor=0.56, centre=6.98)
    config.model.head.update(gain=0.65, blur=12.8, scale=19.38, power=1.59, floor=0.05)
    config.keep_statistics = True
    config.train.batch_size = 12
    config.train.optimizer = "adamw"
    config.train.learning_rate = 4e-3
    config.train.weight_decay = 0.1
    config.train.clip_norm = 2.0
    config.train.schedule = "cosine"
    config.train.cache_frozen = True
    return config
