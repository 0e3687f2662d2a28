"""MSI-Net (Kroner et al. 2020), which the fusion paper calls CED.

python train.py --config configs/msi_net.py
    The published network on small images, on the built-in synthetic sample.

python train.py --config configs/msi_net.py:paper --config.data.root=DIR
    The published recipe, for SALICON. To fine-tune that run on MIT1003 as the authors did, add
    --config.start=RUN --config.model.input_size=360,360.
"""

from ml_collections import ConfigDict

from jaxsal.training import default_config


def get_config(variant: str = "") -> ConfigDict:
    config = default_config("msi_net")
    config.data.sigma = 19.0  # Pixels, as in SALICON.
    config.train.optimizer = "adam"

    if variant == "paper":
        config.data.root = None
        config.model.input_size = (240, 320)
        config.train.learning_rate = 1e-5
        config.train.batch_size = 1
        config.train.epochs = 10
    elif not variant:
        config.model.input_size = (48, 64)
        config.train.learning_rate = 5e-5
        config.train.schedule = "cosine"
        config.train.batch_size = 4
        config.train.epochs = 3
    else:
        raise ValueError(f"no variant {variant!r}; there is :paper")
    return config
