"""What holds for every viewport function, at every size."""

from functools import partial

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxsal import InputError, viewport
from tests.helpers import uniform

slow = lambda value: pytest.param(value, marks=pytest.mark.slow, id=str(value))
# The first two are the grids that the functions work on.
SIZES = [(90, 180), (360, 720), (2, 3), *map(slow, [(37, 53), (288, 384), (1, 2), (700, 1500)])]
each_size = pytest.mark.parametrize("shape", SIZES, ids=str)
OF_MAPS = {
    "tile_shares": partial(viewport.tile_shares, grid=(4, 7)),
    "cell_shares": partial(viewport.tile_shares, grid=(90, 180)),
    "tile_visibility": partial(viewport.tile_visibility, grid=(4, 7)),
    "view_share": partial(viewport.view_share, yaw=30.0, pitch=20.0),
    "smooth": lambda x: viewport.smooth(x, np.ones(x.shape), 1.0, 2.0)[..., 1, 2],
    "split_budget": partial(viewport.split_budget, total=1000),
}


def overlaps(pixels, parts, measure=lambda x: x):
    """[part, pixel]: the measure of what the two share, with both spread over [0, 1]."""
    a, b = (measure(np.linspace(0, 1, n + 1)) for n in (parts, pixels))
    return (np.minimum(a[1:, None], b[1:]) - np.maximum(a[:-1, None], b[:-1])).clip(0)


def plain_shares(density, grid, on_sphere=True):
    measure = (lambda x: -np.cos(np.pi * x)) if on_sphere else (lambda x: x)
    mass = (
        overlaps(len(density), grid[0], measure) @ density @ overlaps(density.shape[1], grid[1]).T
    )
    return mass / mass.sum()


@each_size
def test_tile_shares_agree_with_plain_numpy(shape):
    density = uniform(*shape)
    for grid, on_sphere in ((shape, True), ((4, 7), True), ((4, 7), False)):
        actual = viewport.tile_shares(density, grid, on_sphere=on_sphere)
        assert_allclose(actual, plain_shares(density, grid, on_sphere), rtol=2e-5)


@each_size
def test_a_view_holds_its_exact_area_of_a_uniform_sphere(shape):
    for yaw, pitch in ((0.0, 0.0), (0.0, 90.0), (170.0, -40.0)):
        share = viewport.view_share(np.ones(shape), yaw=yaw, pitch=pitch)
        assert share == pytest.approx(1 / 6, abs=3e-4)


def test_a_view_of_any_map_agrees_with_plain_numpy():
    density = uniform(360, 720) * np.linspace(0, 1, 360)[:, None] ** 2
    lat, lon = np.radians([[[90]], [[180]]] - (np.indices((360, 720)) + 0.5) / 2)
    x, y, z = np.cos(lat) * np.sin(lon), np.sin(lat), np.cos(lat) * np.cos(lon)
    seen = (np.abs(x) <= -y * np.tan(np.radians(50))) & (np.abs(z) <= -y * np.tan(np.radians(30)))
    expected = np.average(seen, weights=density * np.cos(lat))
    actual = viewport.view_share(density, yaw=0, pitch=-90, fov=(100, 60))
    assert actual == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", OF_MAPS)
@pytest.mark.parametrize(
    "shape", [(90, 180), *map(slow, [(360, 720), (3, 5), (288, 384)])], ids=str
)
def test_a_batch_equals_its_examples_and_a_bad_value_spoils_only_its_own(name, shape):
    maps = uniform(4, *shape)
    maps[:3, 1, 2] = np.nan, np.inf, -np.inf
    batched = np.asarray(OF_MAPS[name](maps))
    assert np.isnan(batched[:3]).all() and np.isfinite(batched[3]).all()
    assert_allclose([OF_MAPS[name](one) for one in maps], batched, rtol=1e-4)


@pytest.mark.parametrize("shape", [(360, 720), slow((90, 180)), slow((3, 5))], ids=str)
def test_best_views_are_sixths_of_a_uniform_sphere_and_nan_for_a_bad_map(shape):
    density = np.ones(shape, np.float32)
    assert_allclose(viewport.best_views(density).share, 1 / 6, atol=3e-4)
    for value in (np.nan, np.inf, -np.inf):
        density[1, 2] = value
        assert np.isnan(viewport.best_views(density)).all()


@pytest.mark.parametrize("function", [*OF_MAPS.values(), viewport.best_views, viewport.qp_offsets])
def test_what_is_not_a_map_is_refused(function):
    for shape in ((2, 9, 13, 1), (2, 9, 13, 3), (0, 4), (5,)):
        with pytest.raises(InputError, match="height, width"):
            function(np.ones(shape))


@pytest.mark.parametrize("grid", [(4, 1), (9, 3)])
def test_budgets_and_offsets_agree_with_plain_numpy(grid):
    shares = uniform(8, *grid).astype(float) ** 4
    fractions, count = shares / shares.sum((1, 2), keepdims=True), np.prod(grid)
    rates = viewport.split_budget(shares, 10**10, 10**8)
    assert_allclose(rates, 1e8 + (1e10 - count * 1e8) * fractions, rtol=1e-5)
    steps = (-3 * np.log2(shares / shares.max((1, 2), keepdims=True))).clip(0, 24)
    expected = np.rint(steps - steps.mean((1, 2), keepdims=True)).clip(-12, 12)
    assert_array_equal(viewport.qp_offsets(shares), expected)


def test_settings_and_shares_that_cannot_be_used_are_refused():
    shares = uniform(2, 4, 8)
    for total, floor in ((1e39, 0), (np.inf, 0), (np.nan, 0), (10**40, 0), (9, np.float32("nan"))):
        with pytest.raises(InputError, match="finite in float32"):
            viewport.split_budget(shares, total, floor)
    with pytest.raises(InputError, match="need more"):
        viewport.split_budget(shares, np.float32(10), np.float32(1))
    with pytest.raises(InputError, match="0 or more"):
        viewport.qp_offsets(np.log(shares))
    shares[0, 0, 0] = np.nan
    with pytest.raises(InputError, match="NaN"):
        viewport.qp_offsets(shares)
    assert jax.jit(viewport.qp_offsets)(shares).any((1, 2)).tolist() == [False, True]


def test_smoothing_takes_a_time_and_a_cut_for_each_example():
    old, new = uniform(2, 3, 4, 3)
    old[2], elapsed = np.nan, np.array([1.0, 2.0, 3.0])
    kept = np.exp(-elapsed / 2)[:, None, None]
    actual = viewport.smooth(old, new, elapsed, 2.0, np.array([False, False, True]))
    assert_allclose(actual, [*(kept * old + (1 - kept) * new)[:2], new[2]], atol=1e-6)


def test_cuts_are_found_frame_by_frame_and_bad_pixels_are_refused():
    before = uniform(2, 20, 36, 3)
    after = np.stack([before[0], 0 * before[1]])
    assert viewport.is_cut(before, after).tolist() == [False, True]
    for scale in (255, np.nan):
        with pytest.raises(InputError, match="pixels must be"):
            viewport.is_cut(before, scale * after)
