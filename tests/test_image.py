"""Against OpenCV, Pillow, SciPy and XLA's own convolution."""

from functools import partial
from typing import get_args

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from scipy.sparse import csr_array

from jaxsal import InputError, image
from jaxsal.image.filters import Edge, apply_filters
from tests.helpers import assert_trees_close, uniform


@pytest.mark.parametrize(
    ("old", "new"), [((20, 36), (33, 50)), ((50, 90), (21, 17)), ((1300, 1100), (600, 40))]
)
def test_resize(old, new):
    plane = uniform(*old)
    ours = lambda **options: image.resize(plane[..., None], new, **options)[..., 0]
    assert_allclose(ours(), Image.fromarray(plane).resize(new[::-1], Image.BILINEAR), atol=1e-5)
    assert_allclose(ours(antialias=False), cv2.resize(plane, new[::-1]), atol=1e-3)
    assert_allclose(
        ours(method="area"), cv2.resize(plane, new[::-1], interpolation=cv2.INTER_AREA), atol=1e-3
    )
    cubic = np.asarray(Image.fromarray(plane).resize(new[::-1], Image.BICUBIC))
    assert_allclose(ours(method="cubic")[4:-4, 4:-4], cubic[4:-4, 4:-4], atol=1e-5)


@pytest.mark.parametrize(
    ("edge", "mode"),
    [("mirror", "reflect"), ("reflect", "mirror"), ("replicate", "nearest"), ("wrap", "wrap")],
)
def test_blur(edge, mode):
    x = uniform(2, 7, 36, 3)
    expected = ndimage.gaussian_filter(x, 2.0, mode=mode, axes=(1, 2))
    assert_allclose(image.blur(x, 2.0, edge=edge), expected, atol=1e-6)


def test_lab():
    pixels = (255 * uniform(20, 36, 3)).astype(np.uint8)
    expected = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    assert_allclose(image.rgb_to_lab(pixels), expected, atol=0.5)


def test_median_and_dilation():
    x = (255 * uniform(2, 20, 36)).astype(np.uint8)
    assert_array_equal(image.median3(x), ndimage.median_filter(x, (1, 3, 3), mode="nearest"))
    assert_array_equal(image.dilate(x, 3), ndimage.maximum_filter(x, (1, 7, 7)))


def test_reconstruction_follows_components_and_winding_paths():
    maps = (8 * uniform(3, 31, 41)).astype(np.uint8)
    maps[0] = 0
    maps[0, 2:-2:2, 2:-2] = maps[0, 3:-3:4, -3] = maps[0, 5:-3:4, 2] = maps[0, :2, 2] = 7
    rim = np.pad(np.zeros((29, 39), bool), 1, constant_values=True)
    for levels, result in zip(maps, image.reconstruct(jnp.asarray(maps)), strict=True):
        masks = [levels >= t for t in range(1, 8)]
        expected = sum(ndimage.binary_propagation(m & rim, np.ones((3, 3)), m) for m in masks)
        assert_array_equal(result, expected)


@pytest.mark.parametrize(
    ("shape", "size", "padding", "relu"),
    [
        ((1, 20, 36), 7, "SAME", False),
        ((3, 75, 130), 7, "SAME", True),
        ((5, 22, 23), 7, "VALID", True),
        ((1, 3, 1100), 5, "SAME", False),
    ],
)
@pytest.mark.slow
def test_tiled_convolution_and_its_gradients(shape, size, padding, relu):
    operands = uniform(*shape, 3) - 0.5, uniform(size, size, 3, 4) - 0.5, uniform(4) - 0.5

    def direct(x, kernel, bias):
        y = image.direct_conv(x, kernel, padding=padding) + bias
        return jax.nn.relu(y) if relu else y

    expected, pull_expected = jax.vjp(direct, *operands)
    actual, pull = jax.vjp(lambda *a: image.tiled_conv(*a, padding=padding, relu=relu), *operands)
    assert_allclose(actual, expected, atol=1e-5)
    cotangent = (uniform(*actual.shape, seed=1) - 0.5) * (np.abs(expected) > 1e-4)
    assert_trees_close(pull(cotangent), pull_expected(cotangent), atol=2e-4, rtol=1e-4)


def test_upsampled_convolution():
    x, kernel = uniform(2, 5, 7, 3), uniform(3, 3, 3, 4)
    expected = image.direct_conv(x.repeat(2, 1).repeat(2, 2), kernel)
    assert_allclose(image.upsampled_conv(x, kernel), expected, atol=1e-5)


@pytest.mark.parametrize("dilation", [1, 2, 8])
@pytest.mark.parametrize("convolve", [image.dilated_conv, image.winograd_conv])
def test_dilated_and_winograd_convolutions_equal_xlas(convolve, dilation):
    operands = uniform(2, 7, 13, 4) - 0.5, uniform(3, 3, 4, 3 + dilation) - 0.5

    def xla(x, kernel, dilation):
        layout = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, [dilation] * 2, layout)

    @partial(jax.jit, static_argnums=0)
    def value_and_gradients(f):
        gradients = jax.grad(lambda a: jnp.sin(f(*a, dilation)).sum())(operands)
        return f(*operands, dilation), gradients

    assert_trees_close(value_and_gradients(convolve), value_and_gradients(xla), atol=1e-4)


@pytest.mark.parametrize(("stride", "padding"), [(1, "SAME"), (2, "VALID"), (2, [(1, 1), (1, 1)])])
def test_direct_convolution_has_xlas_gradients(stride, padding):
    operands = (uniform(2, 8, 11, 3), uniform(3, 3, 3, 4))
    layout = ("NHWC", "HWIO", "NHWC")
    ours = lambda x, k: image.direct_conv(x, k, padding=padding, stride=stride)
    xla = lambda x, k: jax.lax.conv_general_dilated(
        x, k, (stride,) * 2, padding, None, None, layout
    )
    gradients = [jax.grad(lambda a, f=f: jnp.sin(f(*a)).sum())(operands) for f in (ours, xla)]
    assert_trees_close(*gradients, atol=1e-4)


def test_a_diagonal_filter_keeps_its_weights():
    for size in (5, 200):
        x, scale = jnp.asarray(uniform(size, size)), np.arange(1.0, size + 1)
        diagonal = csr_array(np.diag(scale))
        assert_allclose(apply_filters(x, diagonal, diagonal), x * np.outer(scale, scale), rtol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        image.to_unit_sum,
        image.to_unit_range,
        image.median3,
        image.reconstruct,
        partial(image.dilate, radius=1),
        partial(image.resize_map, shape=(4, 4)),
    ],
)
def test_functions_of_maps_refuse_images(function):
    for shape in ((2, 9, 13, 1), (9, 13, 1), (2, 9, 13, 3), (0, 4)):
        with pytest.raises(InputError, match="height, width"):
            function(np.ones(shape, np.uint8))


@pytest.mark.parametrize("shape", [(3, 5), (288, 384)])
def test_scaling_does_not_hide_nan_in_an_empty_map(shape):
    values = np.zeros(shape, np.float32)
    values[1, 1] = np.nan
    assert np.isnan(image.to_unit_range(values)[1, 1]) and np.isnan(image.to_unit_sum(values)).all()


@pytest.mark.parametrize("edge", get_args(Edge))
@pytest.mark.parametrize("radius", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_a_traced_sigma_equals_a_known_one(edge, radius):
    blur = partial(image.blur, uniform(3, 11, 2), radius=radius, edge=edge)
    blurred = jax.jit(jax.vmap(blur))(jnp.array([2.1, 0.0]))
    assert_allclose(blurred[0], blur(2.1), atol=1e-5)
    assert np.isnan(blurred[1]).all()


def test_the_gradient_with_respect_to_sigma():
    x = uniform(7, 36, 1)
    exact = lambda sigma: ndimage.gaussian_filter(x[..., 0].astype(float), sigma, radius=6)[2, 3]
    slope = jax.jit(jax.grad(lambda sigma: image.blur(x, sigma)[2, 3, 0]))(1.4)
    assert slope == pytest.approx((exact(1.401) - exact(1.399)) / 2e-3, rel=1e-3)
    with pytest.raises(InputError, match="positive"):
        image.blur(x, 0)
