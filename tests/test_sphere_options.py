"""Labels, rotation matrices, padding and a traced sigma, against exact geometry."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxsal import InputError, sphere, viewport
from tests.helpers import uniform
from tests.test_sphere import (
    FACE_TURNS,
    degrees_apart,
    each_resampler,
    exact_cube,
    exact_erp,
    exact_view,
    named,
    turned,
)

TURN = (31, 62, -17)
MATRIX = turned(np.eye(3), *TURN).T


def labels(*shape):
    """Each pixel's own label, too large for float32 to hold."""
    return (2**31 - 1 - np.arange(np.prod(shape), dtype=np.int32)).reshape(*shape, 1)


def in_erp(erp, directions):
    x, y, z = np.moveaxis(directions, -1, 0)
    row, column = np.arccos(y) / np.pi, np.arctan2(x, z) / (2 * np.pi) + 0.5
    return erp[(row * erp.shape[0]).astype(int), (column * erp.shape[1]).astype(int)]


def in_view(view, directions):
    """For a view of 90° each way, with 0 outside it."""
    x, y, z = np.moveaxis(directions, -1, 0)
    inside = np.maximum(np.abs(x), np.abs(y)) < z
    depth = np.where(inside, z, np.inf)
    row, column = (1 - y / depth) / 2 * view.shape[0], (1 + x / depth) / 2 * view.shape[1]
    return view[row.astype(int), column.astype(int)] * inside[..., None]


def in_cube(cube, directions):
    faces = zip(cube, FACE_TURNS, strict=True)
    return sum(in_view(face, directions @ turned(np.eye(3), *turn).T) for face, turn in faces)


ERP, CUBE, VIEW = labels(41, 83), labels(6, 15, 15), labels(21, 33)
SPHERE = exact_erp(12, 22)
NEAREST = {
    "erp_to_cube": (partial(sphere.erp_to_cube, size=6), ERP, in_erp, exact_cube(6) @ MATRIX.T),
    "cube_to_erp": (partial(sphere.cube_to_erp, shape=(12, 22)), CUBE, in_cube, SPHERE @ MATRIX),
    "erp_to_view": (
        partial(sphere.erp_to_view, shape=(6, 9), fov=(90, 90)),
        ERP,
        in_erp,
        exact_view(6, 9) @ MATRIX.T,
    ),
    "view_to_erp": (
        partial(sphere.view_to_erp, shape=(12, 22), fov=(90, 90)),
        VIEW,
        in_view,
        SPHERE @ MATRIX,
    ),
    "rotate_erp": (partial(sphere.rotate_erp, shape=(12, 22)), ERP, in_erp, SPHERE @ MATRIX.T),
    "unturn_cube": (sphere.unturn_cube, CUBE, in_cube, exact_cube(15) @ MATRIX),
}


@pytest.mark.parametrize(("resample", "source", "read", "rays"), NEAREST.values(), ids=NEAREST)
def test_nearest_gives_the_label_that_each_ray_hits(resample, source, read, rays):
    actual = resample(source, method="nearest", **named(TURN))
    assert actual.dtype == np.int32
    assert_array_equal(actual, read(source, rays))
    traced = jax.jit(lambda matrix: resample(source, rotation=matrix, method="nearest"))
    assert_array_equal(traced(MATRIX), actual)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint32])
def test_nearest_keeps_any_type_at_any_size(dtype):
    erp = labels(512, 512).astype(dtype) if dtype is not bool else uniform(512, 512, 1) > 0.5
    actual = sphere.rotate_erp(erp, yaw=90, method="nearest")
    assert actual.dtype == dtype
    assert_array_equal(actual, np.roll(erp, -128, 1))


def test_64_bit_labels_are_exact_or_refused():
    erp = labels(4, 8).astype(np.int64) << 20
    with pytest.raises(InputError, match="enable_x64"):
        sphere.rotate_erp(erp, method="nearest")
    with jax.enable_x64():
        assert_array_equal(sphere.rotate_erp(erp, yaw=90, method="nearest"), np.roll(erp, -2, 1))


def test_a_padded_cube_holds_its_neighbours_labels():
    cube = labels(6, 16, 16)
    padded = np.asarray(sphere.pad_cube(cube, 2, method="nearest"))
    # A ray through a corner's diagonal lies on the edge between two faces.
    clear = ~(np.eye(20, dtype=bool) | np.eye(20, dtype=bool)[::-1])
    assert_array_equal(padded[:, clear], in_cube(cube, exact_cube(20, 20 / 16))[:, clear])
    assert np.isin(padded, cube).all()
    assert_array_equal(sphere.pad_cube(cube, 0), cube)


@each_resampler
def test_a_matrix_equals_its_angles(resample, shape):
    pixels = uniform(*shape, 2)
    assert_allclose(resample(pixels, rotation=MATRIX), resample(pixels, **named(TURN)), atol=1e-4)


def test_points_and_shares_take_a_matrix():
    on_cube = sphere.lonlat_to_cube(31.0, 62.0, 64, rotation=MATRIX)
    assert_allclose(on_cube, (0, 32, 32), atol=1e-4)
    assert_allclose(sphere.cube_to_lonlat(*on_cube, 64, rotation=MATRIX), (31, 62), atol=1e-4)
    share = partial(viewport.view_share, uniform(9, 18))
    expected = float(share(yaw=31, pitch=62))
    assert share(rotation=sphere.rotation(31, 62)) == pytest.approx(expected, abs=1e-4)


def test_the_gradient_through_a_matrix_equals_that_through_its_angles():
    erp = exact_erp(20, 36)
    by_matrix = jax.grad(
        lambda p: sphere.rotate_erp(erp, rotation=sphere.rotation(5, p))[10, 18, 1]
    )
    # A pixel near the front rises by about π/180 for each degree of pitch.
    assert jax.jit(by_matrix)(3.0) == pytest.approx(np.pi / 180, rel=2e-2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rotation": MATRIX, "yaw": 3}, "not both"),
        ({"rotation": np.eye(4)}, "3×3"),
        ({"rotation": 2 * MATRIX}, "orthonormal"),
        ({"rotation": -MATRIX}, "determinant"),
        ({"yaw": np.nan}, "finite"),
        ({"method": "cubic"}, "linear or nearest"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        sphere.rotate_erp(ERP, **options)


@pytest.mark.parametrize(("width", "limit"), [(36, 1e-4), (37, 0.2)])
def test_padding_continues_longitude_and_latitude(width, limit):
    y, x = np.mgrid[-3:23, -5 : width + 5] + 0.5
    lat, lon = np.pi * (0.5 - y / 20), 2 * np.pi * (x / width - 0.5)
    expected = np.dstack([np.cos(lat) * np.sin(lon), np.sin(lat), np.cos(lat) * np.cos(lon)])
    padded = sphere.pad_erp(exact_erp(20, width)[None], (3, 5))[0]
    assert degrees_apart(padded, expected).max() < limit
    erp = labels(20, width)
    assert np.isin(sphere.pad_erp(erp, 2, method="nearest"), erp).all()
    assert_array_equal(sphere.pad_erp(erp, 0), erp)


def test_a_traced_sigma_gives_the_gaussian_and_its_slope():
    erp, directions = uniform(12, 24, 1), exact_erp(12, 24)
    distances = degrees_apart(directions[:, :, None, None], directions)

    def exact(sigma):
        weights = np.exp(-0.5 * (distances / sigma) ** 2) * np.asarray(
            sphere.area_weights((12, 24))
        )
        return np.tensordot(weights, erp, 2) / weights.sum((2, 3))[..., None]

    @jax.jit
    @jax.vmap
    def blurred_and_slope(sigma):
        return sphere.blur(erp, sigma), jax.grad(lambda s: sphere.blur(erp, s)[1, 2, 0])(sigma)

    blurred, slopes = blurred_and_slope(jnp.array([12.0, 70.0, -1.0]))
    for i, sigma in enumerate((12, 70)):
        assert_allclose(blurred[i], exact(sigma), atol=1e-5)
        slope = (exact(sigma + 1e-3) - exact(sigma - 1e-3))[1, 2, 0] / 2e-3
        assert slopes[i] == pytest.approx(slope, rel=1e-2, abs=1e-7)
    assert np.isnan(blurred[2]).all()
    assert_allclose(sphere.blur(erp, jnp.float32(12)), blurred[0], atol=1e-5)
