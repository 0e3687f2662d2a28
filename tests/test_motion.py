"""Crops, paths and the camera's motion as pure functions, against exact answers."""

from itertools import product

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from jaxsal import InputError, sphere, viewport
from jaxsal.inference.video import sampled
from jaxsal.io.video import Video
from tests.films import animation
from tests.helpers import panorama, photo, uniform


def test_box_shares_are_sums_over_finer_pixels():
    density, rng = uniform(2, 9, 14), np.random.default_rng(0)
    boxes = rng.integers(0, 40, (2, 20, 4))
    fine = np.kron(density, np.ones((4, 4)))
    expected = [
        [values[y : y + h, x : x + w].sum() / values.sum() for x, y, w, h in own]
        for values, own in zip(fine, boxes, strict=True)
    ]
    assert_allclose(viewport.box_shares(density, boxes / 4), expected, atol=1e-6)
    assert_allclose(jax.jit(jax.vmap(viewport.box_shares))(density, boxes / 4), expected, atol=1e-6)
    with pytest.raises(InputError, match="count, 4"):
        viewport.box_shares(density, [1, 2, 3, 4])


def test_a_crop_takes_one_subject_whole_rather_than_two_by_halves():
    """The window with the most attention has a subject on each edge."""
    x = np.arange(200) + 0.5
    row = np.exp(-((x - 76) ** 2) / 50) + 0.9 * np.exp(-((x - 124) ** 2) / 50)
    crop = viewport.best_crop(np.tile(row, (100, 1)), 0.5)
    assert crop.left + crop.width / 2 == pytest.approx(76, abs=4)


def test_crops_are_symmetric_traced_and_centred_on_nothing():
    maps = uniform(5, 6, 8).repeat(5, 1).repeat(5, 2) ** 6
    crop = viewport.best_crop(maps, 0.5)
    assert_allclose(viewport.best_crop(maps[..., ::-1], 0.5).left, 25 - crop.left, atol=1e-4)
    assert_allclose(viewport.best_crop(maps.mT, 2).top, crop.left, atol=1e-4)
    assert_allclose(jax.jit(jax.vmap(viewport.best_crop))(maps, np.full(5, 0.5)), crop, atol=1e-4)
    assert_allclose(viewport.best_crop(np.ones((30, 40)), 1), (5, 0, 30, 30, 0.75), atol=1e-5)
    assert_allclose(viewport.best_crop(np.zeros((30, 40)), 1)[:2], (5, 0))
    assert_allclose(viewport.best_crop(maps[0], 4 / 3), (0, 0, 40, 30, 1), atol=1e-4)
    with pytest.raises(InputError, match="aspect"):
        viewport.best_crop(maps, 0)


@pytest.mark.parametrize("seed", range(4))
def test_the_steady_path_is_the_best_of_all_paths(seed):
    scores, cuts = uniform(4, 2, 5, seed=seed), np.arange(4) == seed

    def worth(path):
        total = sum(scores[step][tuple(cell)] for step, cell in enumerate(path))
        down, across = abs(np.diff(path, axis=0))[~cuts[1:]].T
        across = np.minimum(across, 5 - across)
        return -9 if across.max() > 1 else total - 1.5 * (0.1 * down + 0.05 * across).sum()

    path = viewport.steady_path(scores, cuts, reach=(1, 1), cost=np.array([0.1, 0.05]), wraps=True)
    best = max(map(worth, product(np.ndindex(2, 5), repeat=4)))
    assert worth(np.asarray(path)) == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(("shift", "zoom"), [((0, 0), 1), ((3.5, -22), 1), ((-8, 6), 1.05)])
def test_the_cameras_motion_is_found_beside_a_moving_subject(shift, zoom):
    before = photo()[..., 1] / np.float32(255)
    move = lambda x: ndimage.affine_transform(x, [1 / zoom] * 2, shift, order=1, mode="nearest")
    after = move(before)
    after[40:110, 30:100] = uniform(10, 10).repeat(7, 0).repeat(7, 1)
    places = np.indices(before.shape, np.float32)
    moved = viewport.follow_camera(places, viewport.camera_motion(before, after))
    assert np.nanmax(abs(moved - np.array([*map(move, places)]))) < 0.7


def test_a_subject_on_a_plain_ground_is_not_taken_for_the_camera():
    before, after = np.zeros((2, 96, 160), np.float32)
    before[40:52, 30:42] = after[43:55, 30:42] = 1
    assert not viewport.camera_motion(before, after).any()


def test_a_spheres_rotation_is_found():
    before = panorama() / np.float32(255)
    after = sphere.rotate_erp(before, yaw=8, pitch=2, roll=-1)[..., 1]
    motion = viewport.camera_motion(before[..., 1], after, on_sphere=True)
    moved = viewport.follow_camera(before[..., 1], motion, on_sphere=True)
    assert abs(moved - after)[32:-32].mean() < 0.15 * abs(before[..., 1] - after)[32:-32].mean()


def test_a_cut_is_found_at_its_frame_and_a_sudden_pan_or_a_fade_is_none(tmp_path):
    """Still; a pan of a width a second; a cut to the same scene mirrored; and a fade."""
    scene = panorama((360, 720))[100:280]

    def picture(time):
        left = round(np.interp(time, (0.5, 2), (0, 480)) * 0.8)
        shown = scene[:, left : left + 320][:, :: 1 if time < 2.52 else -1]
        return (shown * np.interp(time, (3, 4), (1, 0))).astype(np.uint8)

    video = Video(animation(tmp_path / "a.mp4", picture, 4, rate=30))
    cuts = [(round(30 * frame.time), seen) for frame, seen, cut in sampled(video, 1) if cut]
    assert cuts == [(76, True)]
