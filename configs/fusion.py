"""The cubemap framework's fusion CNN (Djemai et al. 2020).

python train.py --config configs/fusion.py
    The published network on small faces, as a correction to the average of the cubes' maps, on
    the built-in synthetic sample. docs/fusion.md has its scores, on real panoramas too.

python train.py --config configs/fusion.py:paper --config.data.root=DIR
    The published recipe, for Salient360!'s head maps. The paper reports CC 0.75 over GBVS.

python train.py --config configs/fusion.py:shipped --config.data.root=DIR
    The shipped `fusion`, over `lite`. docs/fusion-model.md has its data.

python train.py --config configs/fusion.py:composed --config.data.root=DIR
    The same on spheres composed of DIR's flat photographs, for those who have no panoramas.
"""

import dataclasses

from ml_collections import ConfigDict

from jaxsal.training.config import EYE_TRACKING, default_config


def get_config(variant: str = "") -> ConfigDict:
    config = default_config("fusion")
    config.data.sigma = 3.34  # Degrees, as in Salient360!'s head maps.
    config.model.base = "gbvs"
    config.train.optimizer = "adam"
    config.train.weight_decay = 1e-5  # Ours: the paper gives no rate, batch size or decay.

    if variant == "paper":
        config.data.root = None
        config.model.view_size = config.model.face_size = 512
        config.model.scale = "face"
        config.model.stacking = "stacked"
        config.model.padding = "zeros"
        config.train.epochs = 20
        config.train.batch_size = 1  # Ours: one panorama, which is six faces.
        config.train.learning_rate = 1e-3  # Ours.
    elif variant in ("", "shipped", "composed"):
        config.model.start = "average"
        config.model.view_size = 128
        config.model.face_size = 16
        config.model.scale = "sphere"
        config.model.stacking = "aligned"
        config.model.padding = "cube"
        config.rotations = 4
        config.train.epochs = 6
        config.train.batch_size = 4
        config.train.learning_rate = 3e-3
        config.train.schedule = "cosine"
    else:
        raise ValueError(f"no variant {variant!r}; there are :paper, :shipped and :composed")

    if variant in ("shipped", "composed"):
        config.data.root = None
        config.model.base = "lite"
        config.model.view_size = 320
        config.model.face_size = 24
        config.model.prior = "latitude"
        config.rotations = 2
        config.train.learning_rate = 5e-4
        config.train.epochs = 3
    if variant == "composed":
        config.data = ConfigDict(dataclasses.asdict(EYE_TRACKING) | {"root": None, "compose": 320})
        config.rotations = 1
    return config
