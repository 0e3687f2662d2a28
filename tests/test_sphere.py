"""Against exact geometry, worked out here in float64 with SciPy's rotations."""

import logging
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import py360convert
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from jaxsal import InputError, sphere
from jaxsal.sphere.fusion import close_seam
from tests.helpers import correlation, uniform

TURNS = [(0, 0, 0), (30, 20, 10), (180, 0, 0), (0, 90, 0), (45, -35.264, 0), (-100, -89, 200)]
FACE_TURNS = [(0, 0), (90, 0), (180, 0), (-90, 0), (0, 90), (0, -90)]


def turned(directions, yaw=0, pitch=0, roll=0):
    matrix = Rotation.from_euler("YXZ", [yaw, -pitch, -roll], degrees=True).as_matrix()
    return directions @ matrix.T


def exact_erp(height, width):
    lat = np.radians(90 - (np.arange(height)[:, None] + 0.5) * 180 / height)
    lon = np.radians((np.arange(width) + 0.5) * 360 / width - 180)
    return np.dstack([np.cos(lat) * np.sin(lon), np.sin(lat) + 0 * lon, np.cos(lat) * np.cos(lon)])


def exact_view(height, width, across=1.0, up=1.0):
    y, x = np.mgrid[:height, :width] + 0.5
    rays = np.dstack([(2 * x / width - 1) * across, (1 - 2 * y / height) * up, np.ones_like(x)])
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def exact_cube(size, extent=1.0):
    return np.stack([turned(exact_view(size, size, extent, extent), *t) for t in FACE_TURNS])


def degrees_apart(a, b):
    a, b = np.asarray(a, float), np.asarray(b, float)
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(-1)))


def named(turn):
    return dict(zip(("yaw", "pitch", "roll"), turn, strict=True))


ERP = exact_erp(128, 256).astype(np.float32)
RESAMPLERS = {
    "erp_to_cube": (partial(sphere.erp_to_cube, size=6), (20, 36)),
    "cube_to_erp": (partial(sphere.cube_to_erp, shape=(20, 36)), (6, 14, 14)),
    "erp_to_view": (partial(sphere.erp_to_view, shape=(20, 36), fov=100), (20, 36)),
    "view_to_erp": (partial(sphere.view_to_erp, shape=(20, 36), fov=100), (20, 36)),
    "rotate_erp": (sphere.rotate_erp, (20, 36)),
    "unturn_cube": (sphere.unturn_cube, (6, 7, 7)),
}
each_resampler = pytest.mark.parametrize(("resample", "shape"), RESAMPLERS.values(), ids=RESAMPLERS)


@pytest.mark.parametrize("turn", TURNS)
def test_errors_are_within_the_goals_everywhere(turn):
    cube, angles = turned(exact_cube(64), *turn), named(turn)
    for antialias in (True, False):
        faces = sphere.erp_to_cube(ERP, 64, antialias=antialias, **angles)
        assert degrees_apart(faces, cube).max() < 0.01
    assert degrees_apart(sphere.cube_to_erp(cube, (128, 256), **angles), ERP).max() < 0.05
    assert degrees_apart(sphere.rotate_erp(ERP, **angles), turned(ERP, *turn)).max() < 0.01
    assert degrees_apart(sphere.unturn_cube(cube, **angles), exact_cube(64)).max() < 0.05


@pytest.mark.parametrize("height", [151, 301, 777])
def test_antialiasing_shifts_nothing(height):
    faces = sphere.erp_to_cube(exact_erp(height, 2 * height + 1), 64, yaw=180, pitch=90)
    assert degrees_apart(faces, turned(exact_cube(64), 180, 90)).max() < 0.01
    erp = sphere.cube_to_erp(exact_cube(height // 2), (128, 256))
    assert degrees_apart(erp, ERP).max() < 0.05


@pytest.mark.slow
def test_large_images_equal_the_traced_path():
    erp = uniform(2, 1024, 2048, 1)
    to_cube = lambda yaw: sphere.erp_to_cube(erp, 256, yaw=yaw, pitch=50, antialias=False)
    cube = to_cube(170.0)
    assert_allclose(cube, jax.jit(to_cube)(170.0), atol=2e-3)
    to_erp = lambda yaw: sphere.view_to_erp(erp, (512, 1024), fov=120, yaw=yaw, antialias=False)
    assert_allclose(to_erp(170.0), jax.jit(to_erp)(170.0), atol=2e-3)
    assert (
        degrees_apart(sphere.cube_to_erp(exact_cube(64), (512, 1024)), exact_erp(512, 1024)).max()
        < 0.05
    )


def test_a_huge_numpy_input_is_read_whole():
    erp = np.broadcast_to(uniform(1, 4096, 1), (2048, 4096, 1))
    assert_allclose(sphere.erp_to_cube(erp, 8), sphere.erp_to_cube(jnp.asarray(erp), 8))


def test_faces_touch_as_documented():
    cube = np.asarray(sphere.erp_to_cube(ERP, 64))
    for face, top, right in zip(cube, "UUUUBF", "RBLFRR", strict=True):
        for edge, name in ((face[0, 32], top), (face[32, -1], right)):
            assert degrees_apart(edge, cube[sphere.FACES.index(name), 32, 32]) < 47


@pytest.mark.parametrize(
    ("layout", "rows"),
    [("dice", ".U../LFRB/.D.."), ("horizon", "FRBLUD"), ("c6x1", "RLUDFB"), ("c3x2", "RLU/DFB")],
)
def test_layouts(layout, rows):
    cube = exact_cube(4).astype(np.float32)
    faces = dict(zip("FRBLUD", cube, strict=True)) | {".": np.zeros((4, 4, 3))}
    image = np.vstack([np.hstack([faces[name] for name in row]) for row in rows.split("/")])
    assert_array_equal(sphere.cube_to_layout(cube, layout), image)
    assert_array_equal(sphere.layout_to_cube(image[None], layout), cube[None])
    with pytest.raises(InputError, match="faces wide"):
        sphere.layout_to_cube(image[:, 1:], layout)


def test_orientation_agrees_with_py360convert():
    for layout in ("dice", "horizon"):
        theirs = sphere.layout_to_cube(py360convert.e2c(ERP, 64, cube_format=layout), layout)
        assert degrees_apart(sphere.erp_to_cube(ERP, 64), theirs).max() < 1
    theirs = py360convert.e2p(ERP, (80, 50), 30, 20, (100, 180), in_rot_deg=10)
    ours = sphere.erp_to_view(ERP, (100, 180), fov=(80, 50), yaw=30, pitch=20, roll=10)
    assert degrees_apart(ours, theirs).max() < 1


@pytest.mark.parametrize(("fov", "up"), [(90, 20 / 36), ((90, 60), np.tan(np.pi / 6))])
def test_views_and_back(fov, up):
    view = sphere.erp_to_view(ERP, (20, 36), fov=fov, yaw=30, pitch=20, roll=10)
    assert degrees_apart(view, turned(exact_view(20, 36, 1, up), 30, 20, 10)).max() < 0.03
    fine = turned(exact_view(200, 360, 1, up), 30, 20, 10)
    back = sphere.view_to_erp(fine, (128, 256), fov=fov, yaw=30, pitch=20, roll=10)
    assert np.median(degrees_apart(back, ERP)[np.any(back, axis=-1)]) < 0.01


@pytest.mark.parametrize("value", [100, -7.5, 1000])
def test_constants_are_unchanged(value):
    erp = np.full((50, 90, 1), value, np.float32)
    assert_allclose(sphere.erp_to_view(erp, (20, 36), fov=90, yaw=180), value, rtol=1e-6)
    assert_allclose(sphere.cube_to_erp(sphere.erp_to_cube(erp, 11), (14, 30)), value, rtol=1e-6)
    assert_allclose(sphere.blur(erp, 5.0), value, rtol=1e-5)


@each_resampler
@pytest.mark.slow
def test_types_are_kept_and_integers_rounded(resample, shape):
    pixels = (255 * uniform(*shape, 3)).astype(np.uint8)
    exact = resample(pixels.astype(np.float32), yaw=10)
    assert exact.dtype == np.float32
    for dtype in (np.uint8, np.int16):
        result = resample(pixels.astype(dtype), yaw=10)
        assert result.dtype == dtype
        # A cube's border, and the means of blocks of bytes, are rounded once before the gather.
        assert np.quantile(np.abs(result - exact), 0.7) <= 0.5 and np.abs(result - exact).max() <= 1


@each_resampler
@pytest.mark.parametrize("count", [1, 3, 6])
@pytest.mark.slow
def test_batches_equal_a_loop(resample, shape, count):
    images = uniform(count, *shape, 2)
    assert_allclose(resample(images, pitch=9), [resample(x, pitch=9) for x in images], atol=1e-6)


@each_resampler
@pytest.mark.slow
def test_jit_and_vmap_over_images_and_angles(resample, shape):
    images, yaws = uniform(2, *shape, 2), jnp.array([17.0, -95.0])
    batched = jax.jit(jax.vmap(lambda image, yaw: resample(image, yaw=yaw, roll=5)))(images, yaws)
    looped = [resample(image, yaw=yaw, roll=5) for image, yaw in zip(images, yaws, strict=True)]
    assert_allclose(batched, looped, atol=1e-4)


@each_resampler
@pytest.mark.slow
def test_gradients_are_finite_at_the_poles(resample, shape):
    total = lambda image, turn: (resample(image, **named(turn)) ** 2).sum()
    gradient = jax.jit(jax.grad(total, (0, 1)))
    for turn in ([0.0, 0.0, 0.0], [0.0, 90.0, 0.0], [5.0, 85.5, 0.0]):
        by_image, by_angle = gradient(uniform(*shape, 1), turn)
        assert np.isfinite(by_image).all() and np.any(by_image) and np.isfinite(by_angle).all()


def test_gradient_through_a_pixel_exactly_on_the_pole():
    height = lambda pitch: sphere.erp_to_cube(ERP, 5, pitch=pitch, antialias=False)[..., 1]
    slope = jax.jacrev(height)(0.0)
    assert np.isfinite(slope).all()
    assert slope[0, 2, 2] == pytest.approx(np.pi / 180, rel=1e-2)


def test_latitude_does_not_wrap():
    erp = np.repeat([1.0, 0.0], 10)[:, None, None] * np.ones((20, 36, 1))
    result = sphere.rotate_erp(erp, pitch=3)
    assert not result[-5:].any() and (result[:5] == 1).all()


def test_front_face_is_the_right_angled_view():
    erp, turn = uniform(100, 200, 2), named((30, 20, 10))
    view = sphere.erp_to_view(erp, (24, 24), fov=90, **turn)
    assert_allclose(sphere.erp_to_cube(erp, 24, **turn)[0], view, atol=1e-4)


def test_yaw_is_a_shift():
    erp = uniform(20, 36, 2)
    assert_allclose(sphere.rotate_erp(erp, yaw=90), np.roll(erp, -9, axis=1), atol=1e-4)


@pytest.mark.parametrize(("row", "column", "sigma"), [(64, 128, 2), (55, 140, 10), (40, 160, 4)])
def test_round_trips_do_not_drift(row, column, sigma):
    y, x = np.mgrid[:128, :256]
    blob = erp = np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * sigma**2))[..., None]
    for _ in range(10):
        erp = sphere.cube_to_erp(sphere.erp_to_cube(erp, 64), (128, 256))
    for axis in (y, x):
        before, after = (np.average(axis, weights=image[..., 0]) for image in (blob, erp))
        assert abs(after - before) < 0.05


def test_a_border_mixes_only_its_two_faces():
    cube = np.broadcast_to(np.eye(6, dtype=np.float32)[:, None, None], (6, 16, 16, 6))
    border = np.asarray(sphere.cube_to_erp(cube, (128, 256)))[24:44, 110:146]
    assert not border[..., [1, 2, 3, 5]].any()
    assert ((border[..., 0] > 0.2) & (border[..., 4] > 0.2)).any()


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.slow
def test_stripes_do_not_alias(axis):
    stripes = (np.indices((1024, 2048))[axis] % 2)[..., None].astype(np.float32)
    assert np.abs(sphere.erp_to_cube(stripes, 32) - 0.5).max() < 0.02
    assert np.abs(sphere.erp_to_view(stripes, (20, 36), fov=70) - 0.5).max() < 0.03
    assert np.std(sphere.erp_to_cube(stripes, 32, antialias=False)) > 0.2
    faces = np.broadcast_to(stripes[:256, :256], (6, 256, 256, 1))
    assert np.abs(sphere.cube_to_erp(faces, (20, 36)) - 0.5).max() < 0.03
    seen = sphere.view_to_erp(faces[0], (20, 36), fov=90)
    assert np.abs(seen[seen > 0] - 0.5).max() < 0.03


def test_a_view_covers_a_sixth_and_nothing_behind():
    seen = sphere.view_to_erp(np.ones((20, 36, 1)), (256, 512), fov=(90, 90))[..., 0]
    assert (seen * sphere.area_weights((256, 512))).sum() == pytest.approx(4 * np.pi / 6, rel=5e-3)
    assert not seen[:, :192].any() and not seen[:, 320:].any()


def test_padding_continues_each_plane():
    padded = sphere.pad_cube(exact_cube(32), 3)
    errors = degrees_apart(padded, exact_cube(38, 38 / 32))
    assert errors.max() < 0.5 and errors[:, 3:-3].max() < 0.05


def test_points():
    assert_allclose(sphere.lonlat_to_cube(90.0, 0.0, 64), (1, 32, 32), atol=1e-4)
    assert_allclose(sphere.cube_to_lonlat(1, 32.0, 32.0, 64), (90, 0), atol=1e-4)
    assert_allclose(sphere.lonlat_to_cube(30.0, 20.0, 64, yaw=30, pitch=20), (0, 32, 32), atol=1e-4)
    assert sphere.lonlat_to_erp(90.0, 45.0, (20, 36)) == (27, 5)
    points = (uniform(2, 200) - 0.5) * [[359], [179]]
    on_cube = sphere.lonlat_to_cube(*points, 64, roll=33)
    assert_allclose(sphere.cube_to_lonlat(*on_cube, 64, roll=33), points, atol=5e-3)


def test_areas():
    shares = sphere.area_weights((4, 8))[:, 0] / (4 * np.pi)
    assert_allclose(shares, [0.018306, 0.044194, 0.044194, 0.018306], atol=1e-6)
    face = sphere.cube_area_weights(33)
    assert 6 * face.sum() == pytest.approx(4 * np.pi)
    assert face[16, 16] == pytest.approx((2 / 33) ** 2, rel=2e-3)


@pytest.mark.parametrize("sigma", [3.0, 12.0])
@pytest.mark.parametrize("row", [0, 20, 89])
def test_blur_is_a_gaussian_of_equal_mass_at_any_latitude(row, sigma):
    area, directions = np.asarray(sphere.area_weights((180, 360))), exact_erp(180, 360)
    fixation = np.zeros((180, 360))
    fixation[row, -1] = 1
    blurred = np.asarray(sphere.blur((fixation / area)[..., None], sigma))[..., 0]
    expected = np.exp(-0.5 * (degrees_apart(directions, directions[row, -1]) / sigma) ** 2)
    assert (blurred * area).sum() == pytest.approx(1, abs=0.01)
    assert correlation(blurred, expected) > 0.999
    assert blurred[row, 0] > 0.9 * blurred.max() and blurred.min() >= 0


def test_aligned_stacks_agree_and_published_ones_do_not():
    maps = sphere.turned_cubes(ERP[..., 1:2], 32)[..., 0]
    assert np.ptp(sphere.stack_cubes(maps, "aligned"), axis=-1).max() < 0.01
    stacked = sphere.stack_cubes(maps, "stacked")
    assert_allclose(
        stacked[0, 15:17, 15:17].mean((0, 1)), np.sin(np.radians([0, 20, 20, -20, -20])), atol=0.01
    )


def test_fixed_fusions():
    agreed = sphere.turned_cubes(ERP[..., :1], 32)[..., 0]
    levels = np.broadcast_to(np.arange(5.0)[:, None, None, None], (5, 6, 32, 32))
    for fusion in ("average", "weighted", "maximum"):
        assert_allclose(sphere.fuse_cubes(agreed, (128, 256), fusion), ERP[..., 0], atol=0.02)
    assert_allclose(sphere.fuse_cubes(levels, (128, 256), "average"), 2, atol=1e-5)
    assert_allclose(sphere.fuse_cubes(levels, (128, 256), "maximum"), 4, atol=1e-5)
    # The front is the centre of the unturned cube's face, and off-centre in the other four.
    assert sphere.fuse_cubes(levels, (128, 256), "weighted")[64, 128] < 1.9


def test_a_centre_blob_leaves_no_six_blobs():
    blob = np.exp(-8 * (np.linspace(-1, 1, 32) ** 2)[:, None] - 8 * np.linspace(-1, 1, 32) ** 2)
    maps = sphere.remove_centre_prior(np.broadcast_to(blob, (5, 6, 32, 32)))
    assert_allclose(sphere.fuse_cubes(maps, (128, 256), "average"), 1, atol=1e-4)


def test_equator_bias_counts_each_map_alike():
    maps = uniform(2, 20, 36)
    assert_allclose(
        sphere.equator_bias(maps * [[[1]], [[500]]]), sphere.equator_bias(maps), rtol=1e-5
    )


def test_a_step_at_the_edge_is_closed_and_a_seamless_map_is_kept():
    closed = close_seam(np.linspace(1, 2, 256)[None])[0]
    assert np.abs(closed - np.roll(closed, 1)).max() < 0.04
    assert_allclose(close_seam(2 + ERP[..., 0]), 2 + ERP[..., 0], atol=1e-4)


def test_wrong_shapes_are_named():
    with pytest.raises(InputError, match="channel axis"):
        sphere.erp_to_cube(np.ones((20, 36)), 8)
    with pytest.raises(InputError, match="6, size, size"):
        sphere.cube_to_erp(np.ones((5, 8, 8, 1)), (20, 36))
    with pytest.raises(InputError, match="fov"):
        sphere.erp_to_view(ERP, (20, 36), fov=180)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (sphere.to_density, (2, 9, 18)),
        (sphere.equator_bias, (2, 9, 18)),
        (sphere.remove_centre_prior, (5, 6, 8, 8)),
        (partial(sphere.stack_cubes, stacking="stacked"), (5, 6, 8, 8)),
        (partial(sphere.fuse_cubes, shape=(4, 8), fusion="average"), (5, 6, 8, 8)),
        (partial(sphere.blend_views, shape=(4, 8)), (16, 8, 8)),
    ],
)
def test_functions_of_maps_refuse_other_shapes(function, shape):
    with pytest.raises(InputError, match="channel axis"):
        function(np.ones((*shape, 1)))
    with pytest.raises(InputError, match="expected"):
        function(np.ones(shape[2:]))


def test_a_new_angle_compiles_nothing_and_a_repeated_one_gives_the_same(caplog):
    erp = (255 * uniform(512, 1024, 3)).astype(np.uint8)
    view = partial(sphere.erp_to_view, erp, (512, 512), fov=90)
    view(yaw=1.5)
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        first = [view(yaw=yaw, pitch=yaw / 3) for yaw in (17, -179.5, 250.25)]
    assert "Compiling" not in caplog.text
    assert_allclose(np.int32(view(yaw=17, pitch=17 / 3)), np.int32(first[0]), atol=1)


@pytest.mark.parametrize("size", [4, 16, 21, 37, 50, 64])
def test_bytes_are_shrunk_as_floats_are(size):
    erp = (255 * uniform(256, 512, 3, seed=size) ** 0.1).astype(np.uint8)
    expected = sphere.erp_to_cube(erp.astype(np.float32), size, yaw=30)
    assert_allclose(np.float32(sphere.erp_to_cube(erp, size, yaw=30)), expected, atol=1.6)


@pytest.mark.parametrize("turn", sphere.TURNS)
def test_no_pixel_on_a_diagonal_goes_astray(turn):
    faces = sphere.erp_to_cube(ERP, 320, yaw=turn[0], pitch=turn[1])
    assert degrees_apart(faces, turned(exact_cube(320), *turn, 0)).max() < 0.05


def test_longitude_and_latitude_are_numpys():
    x, y, z = vectors = np.hstack([uniform(3, 999) - 0.5, np.eye(3), -np.eye(3)[:, ::2] + 0])
    longitude, latitude = sphere.direction_to_lonlat(vectors.T)
    assert_allclose(longitude, np.degrees(np.arctan2(x, z)), atol=1e-4)
    assert_allclose(latitude, np.degrees(np.arctan2(y, np.hypot(x, z))), atol=1e-4)
