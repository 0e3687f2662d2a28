"""SalGAN (Pan et al. 2017): the content loss first, then the adversarial stage.

python train.py --config configs/salgan.py
    The published networks on small images, on the built-in synthetic sample.

python train.py --config configs/salgan.py:paper --config.data.root=DIR
    The published recipe, for SALICON. The paper reports CC 0.786 on its validation images.
"""

from ml_collections import ConfigDict

from jaxsal.training import default_config


def get_config(variant: str = "") -> ConfigDict:
    config = default_config("salgan")
    config.data.sigma = 19.0  # Pixels, as in SALICON.
    config.adversarial.content_weight = 0.05

    if variant == "paper":
        config.data.root = None
        config.model.input_size = (192, 256)
        config.train.optimizer = "nesterov"
        config.train.learning_rate = 1e-3
        config.train.batch_size = 32
        config.adversarial.after_epochs = 15
        config.adversarial.learning_rate = 3e-4
        config.train.epochs = 15 + 90
    elif not variant:
        config.model.input_size = (48, 64)
        config.train.optimizer = "adam"  # Plain momentum needs thousands of steps.
        config.train.learning_rate = 1e-4
        config.train.batch_size = 4
        config.adversarial.after_epochs = 4
        config.adversarial.learning_rate = 1e-5
        config.train.epochs = 4 + 1
    else:
        raise ValueError(f"no variant {variant!r}; there is :paper")
    return config
