import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxsal.data import augmentation
from tests.helpers import uniform

IMAGE = uniform(20, 36, 3)
KEYS = jax.random.split(jax.random.key(0), 2000)


@pytest.mark.parametrize("amount", [0.5, 1.4])
@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation", "sharpness", "blur3"])
def test_against_torchvision(name, amount):
    torch = pytest.importorskip("torch")
    vision = pytest.importorskip("torchvision.transforms.functional")
    tensor = torch.from_numpy(IMAGE).permute(2, 0, 1)
    if name == "blur3":
        expected = vision.gaussian_blur(tensor, 3, amount)
    else:
        expected = getattr(vision, f"adjust_{name}")(tensor, amount)
    actual = getattr(augmentation, name)(jax.numpy.asarray(IMAGE), amount)
    assert_allclose(actual, expected.permute(1, 2, 0), atol=1e-4)


def test_each_applies_half_the_time_and_the_map_flips_with_the_image():
    image = (
        np.broadcast_to(np.linspace(0.2, 0.6, 36, dtype=np.float32)[:, None], IMAGE.shape)
        + IMAGE / 9
    )
    images, maps = jax.jit(jax.vmap(augmentation.augment, (0, None, None)))(
        KEYS, image, image[..., 0]
    )
    flipped = maps[:, 0, 0] > maps[:, 0, -1]
    assert (flipped == (images[:, :, 0] > images[:, :, -1]).all((1, 2))).all()
    assert flipped.mean() == pytest.approx(0.5, abs=0.04)
    assert (images == image).all((1, 2, 3)).mean() == pytest.approx(1 / 64, abs=0.008)


def test_zoom_moves_both_alike_and_shows_no_border():
    image = 0.5 + IMAGE / 2
    spot = np.zeros(image.shape[:2], np.float32)
    spot[len(spot) // 2, spot.shape[1] // 3] = 3
    zoom = jax.vmap(lambda *a: augmentation.zoom(*a, most=0.3), (0, None, None, None))
    _, counts, spread = zoom(KEYS[:20], image, spot, spot)
    assert (counts.max((1, 2)) == 3).all() and (counts.sum((1, 2)) == 3).all()
    assert_allclose((spread * counts).max((1, 2)) / 3, spread.max((1, 2)), rtol=1e-5)
    images, _, maps = zoom(KEYS[:20], image, spot, image[..., 0])
    assert_allclose(images[..., 0], maps, atol=1e-6)
    assert images.min() >= 0.5 and np.abs(images - image).mean() > 0.05
