"""What an image is taken for, and that every form of it gives one map."""

import io
import subprocess
import sys

import imagecodecs
import imageio.v3 as iio
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin

import jaxsal
from jaxsal import InputError, sphere
from jaxsal.io.describing import Asked, described
from jaxsal.io.images import Picture, read_image
from tests.helpers import (
    RELEASED,
    correlation,
    gpano,
    painted,
    panorama,
    peak,
    photo,
    redness,
    spot,
    uniform,
)


def encoded(pixels, extension=".png", **options):
    return iio.imwrite("<bytes>", pixels, extension=extension, plugin="pillow", **options)


def what(source, **asked):
    return described(Picture(source), Asked(**asked))


def sizes(width, height, full_width, full_height, **more):
    names = "CroppedAreaImageWidth", "CroppedAreaImageHeight", "FullPanoWidth", "FullPanoHeight"
    values = zip(names, (width, height, full_width, full_height), strict=True)
    return gpano(**{f"{name}Pixels": value for name, value in values if value}, **more)


def screenshot():
    page = Image.new("RGB", (1024, 512), "white")
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, 0, 1024, 40), "navy")
    for line in range(14):
        draw.text((200, 70 + 28 * line), f"{line} Lorem ipsum dolor sit amet " * 3, "black")
    return np.asarray(page)


def test_content_and_not_shape_tells_a_panorama():
    boxed = np.pad(photo((180, 512)), [(38, 38), (0, 0), (0, 0)])
    margins = np.pad(photo((200, 260)), [(28, 28), (126, 126), (0, 0)], constant_values=255)
    for flat in (photo((256, 512)), boxed, margins, screenshot(), photo((256, 512)) / 255):
        assert what(flat).layout == "flat"
    assert jaxsal.predict(photo((256, 512)), model=redness).sum() == pytest.approx(1)
    for shift in range(0, 512, 100):
        assert what(np.roll(panorama(), shift, axis=1)).layout == "sphere"


def test_what_is_unclear_names_the_option():
    blank, eyes = np.zeros((64, 128, 3), np.uint8), np.hstack([photo((200, 200))] * 2)
    for source, option in (
        (blank, "projection"),
        (eyes, "vr180"),
        (panorama((288, 512)), "sphere"),
    ):
        with pytest.raises(InputError, match=f"--.*{option}"):
            what(source)
    assert what(blank, expects="sphere").layout == "sphere"
    assert what(eyes, projection="vr180").stereo == "left-right"
    assert what(eyes, projection="flat").stereo == "mono"
    flat = jaxsal.predict(eyes, model=redness, projection="flat", stereo="left-right")
    assert flat.shape == (200, 200)
    with pytest.raises(InputError, match="vr180 or flat"):
        what(eyes, stereo="left-right")
    with pytest.raises(InputError, match="stereo is one of"):
        jaxsal.predict(blank, stereo="both")


@pytest.mark.parametrize("axis", [0, 1])
def test_untagged_stereo_is_seen_by_its_two_eyes(axis):
    both = np.concatenate([panorama(), np.roll(panorama(), 2, axis=1)], axis)
    assert what(both).stereo == ("top-bottom", "left-right")[axis]
    assert_array_equal(jaxsal.predict(both, model="lite"), jaxsal.predict(panorama()))


@pytest.mark.parametrize(
    ("shape", "xmp", "expected"),
    [
        ((64, 128), gpano().replace(b"equirectangular", b"cylindrical"), "flat"),
        ((60, 80), b'<x GPano:UsePanoramaViewer="False"/>', "flat"),
        ((60, 80), b'<x GPano:PoseHeadingDegrees="12"/>', "flat"),
        ((64, 128), sizes(0, 0, 8000, 4000), (0, 0, 1, 1)),
        ((32, 128), sizes(1024, 256, 1024, 256, CroppedAreaTopPixels=0), (0, 0.25, 1, 0.5)),
        ((32, 64), sizes(512, 256, 2048, 1024, CroppedAreaTopPixels=256), (0, 0.25, 0.25, 0.25)),
        ((128, 128), sizes(128, 128, 128, 128), "does not place"),
        ((32, 128), gpano(), "does not place"),
        ((64, 128), gpano(FullPanoWidthPixels="wide"), "not a number"),
    ],
)
def test_gpano_metadata(shape, xmp, expected):
    source = encoded(photo(shape), ".jpg", xmp=xmp)
    if expected == "flat":
        assert what(source).layout == "flat"
    elif isinstance(expected, str):
        with pytest.raises(InputError, match=f"{expected}.*--projection"):
            what(source)
        assert what(source, projection="sphere").is_plain
    else:
        assert (what(source).layout, what(source).coverage) == ("sphere", expected)


def test_a_tagged_square_is_stereo_if_its_halves_match():
    found = what(encoded(np.vstack([panorama()] * 2), ".jpg", xmp=sizes(512, 512, 512, 512)))
    assert (found.stereo, found.coverage.is_partial) == ("top-bottom", False)


def test_the_prior_lies_on_the_horizon_of_a_posed_panorama():
    """A camera that looks 30° up has the horizon 30° below its image's centre."""
    pose = {"PosePitchDegrees": 30, "PoseRollDegrees": -15}
    tilted = np.asarray(sphere.rotate_erp(panorama(), pitch=30, roll=-15))
    density = jaxsal.predict(encoded(tilted, ".jpg", xmp=gpano(**pose), quality=95), target="head")
    level = jaxsal.predict(panorama(), target="head")
    assert correlation(density, sphere.rotate_erp(level[..., None], pitch=30, roll=-15)) > 0.97
    grey = encoded(np.full((128, 256, 3), 99, np.uint8), ".jpg", xmp=gpano(PosePitchDegrees=30))
    rows = jaxsal.predict(grey, target="head").argmax(axis=0)
    assert_allclose(90 - (rows[[128, 0]] + 0.5) * 180 / 128, [-30, 30], atol=3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_source_gives_the_files_pixels(orientation, tmp_path):
    exif, path = Image.Exif(), tmp_path / "a.png"
    exif[274] = orientation
    Image.fromarray(photo((30, 40))).quantize().save(path, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
    (loaded := Image.open(path)).load()
    with Image.open(path) as fresh:
        for source in (str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), fresh, loaded):
            assert_array_equal(read_image(source), expected)
    assert loaded.mode == "P" and loaded.getexif()[274] == orientation


def test_a_pil_image_keeps_its_gpano_metadata():
    xmp = sizes(512, 256, 2048, 1024, CroppedAreaTopPixels=256)
    source = encoded(painted(spot(0, 0, (64, 128), 30)), ".jpg", xmp=xmp)
    assert_allclose(*(jaxsal.predict(s) for s in (source, Image.open(io.BytesIO(source)))))


def test_odd_exif_is_passed_over():
    # One entry, the resolution, as the text "72" and not a fraction; and then plain rubbish.
    text = b"Exif\0\0II*\0\x08\0\0\0\x02\0\x12\x01\x03\0\x01\0\0\0\x03\0\0\0"
    text += b"\x1a\x01\x02\0\x03\0\0\x0072\0\0\0\0\0\0"
    for exif, stored in ((text, photo()[::-1, ::-1]), (b"Exif\0\0rubbish!", photo())):
        assert np.abs(read_image(encoded(stored, ".jpg", exif=exif)) - photo() / 1.0).mean() < 4


def test_a_colour_profile_is_applied():
    """Linear light under a profile of gamma 1, and BT.2020's primaries under PNG's code points."""
    light = np.where(photo() > 10, ((photo() / 255 + 0.055) / 1.055) ** 2.4, photo() / 255 / 12.92)
    white = [0.3127, 0.329, 1]
    primaries = [0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1]
    profile = imagecodecs.cms_profile("rgb", whitepoint=white, primaries=primaries, gamma=1.0)
    source = encoded(np.rint(255 * light).astype(np.uint8), icc_profile=profile)
    assert np.abs(read_image(source) - photo() / 1.0).mean() < 1
    assert_array_equal(read_image(encoded(photo(), icc_profile=b"broken")), photo())

    wide = light @ [[0.6274, 0.0691, 0.0164], [0.3293, 0.9195, 0.088], [0.0433, 0.0114, 0.8956]]
    (info := PngImagePlugin.PngInfo()).add(b"cICP", bytes([9, 13, 0, 1]))
    source = encoded(
        np.rint(255 * (1.055 * wide ** (1 / 2.4) - 0.055)).clip(0).astype(np.uint8), pnginfo=info
    )
    assert np.abs(read_image(source) - photo() / 1.0).mean() < 1


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_fewer_bits_in_a_16_bit_file(bits):
    clean = photo((60, 80))
    deep = np.rint(clean / 255 * (2**bits - 1)).astype(np.uint16)
    planar = imagecodecs.tiff_encode(
        deep.transpose(2, 0, 1).copy(), planarconfig="separate", photometric="rgb"
    )
    for source in (imagecodecs.png_encode(deep), imagecodecs.tiff_encode(deep), planar, deep):
        assert_allclose(read_image(source), clean, atol=1)
    assert_allclose(read_image(encoded(deep[..., 0]))[..., 1], clean[..., 0], atol=1)


@pytest.mark.parametrize("ink", ["white", "black"])
def test_a_word_on_transparency_draws_the_eye(ink):
    logo = Image.new("RGBA", (320, 240))
    ImageDraw.Draw(logo).text((20, 20), "SALE", ink, font_size=40)
    assert jaxsal.predict(logo)[:90, :150].sum() > 0.7


def test_heic(shared):
    folder = shared.parent / "faults/images"
    assert (
        np.abs(read_image(folder / "IMG_0001.HEIC") / 1.0 - read_image(folder / "web.jfif")).mean()
        < 5
    )


@pytest.mark.parametrize(
    "wrong", [255 * uniform(9, 7, 3), np.int32(255 * uniform(9, 7, 3)), uniform(9, 7, 3) - 0.5]
)
def test_every_door_refuses_wrong_pixels(wrong):
    doors = jaxsal.predict, jaxsal.load("lite"), jaxsal.checkpoints.load_model("bms")
    for door in doors:
        with pytest.raises(InputError, match=r"floats in \[0, 1\]"):
            door(wrong)
    pair = jax.jit(jaxsal.load(redness))(np.stack([wrong, uniform(9, 7, 3)]))
    assert np.isnan(pair[0]).all() and np.isfinite(pair[1]).all()


def test_ones_own_map_is_placed_as_its_photograph_is(tmp_path, cli):
    """The photograph spans longitudes −90 to 90 and latitudes −15 to 45."""
    xmp = sizes(180, 60, 360, 180, CroppedAreaLeftPixels=90, CroppedAreaTopPixels=45)
    iio.imwrite(tmp_path / "a.jpg", photo((60, 180)), xmp=xmp)
    for name, values in (("part", spot(40, 20)[45:105, 90:270]), ("whole", spot(40, 20))):
        np.save(path := tmp_path / f"{name}.npy", values)
        cli("predict", tmp_path / "a.jpg", "--map", path, "--out", tmp_path / "out")
        assert peak(np.load(tmp_path / "out/a.npy")) == pytest.approx((40, 20), abs=1)


def test_a_map_alone_is_known_by_its_scale_or_its_edges(tmp_path, cli):
    iio.imwrite(tmp_path / "a.png", photo((128, 256)))
    cli("predict", tmp_path / "a.png", "--out", tmp_path / "out")
    assert "flat (sums to 1)" in cli("tiles", tmp_path / "out/a.npy", "--out", tmp_path)
    np.save(tmp_path / "b.npy", uniform(64, 128))
    cli("tiles", tmp_path / "b.npy", "--out", tmp_path, fails="--projection")


@pytest.mark.slow
def test_the_library_leaves_global_state_alone(tmp_path):
    code = """
import logging, warnings, jax, flax.nnx, huggingface_hub, orbax.checkpoint
from PIL import Image
Image.init()
state = lambda: (
    Image.MAX_IMAGE_PIXELS, sorted(Image.OPEN), dict(jax.config.values),
    [logging.getLogger(name).level for name in ("absl", "huggingface_hub")],
    [entry for entry in warnings.filters if "PIL" in str(entry)],
)
Image.new("L", (40, 30)).save("a.tif")
Image.MAX_IMAGE_PIXELS = 100
warnings.simplefilter("error", Image.DecompressionBombWarning)
before = state()
import sys, jaxsal
assert jaxsal.predict("a.tif", model=lambda image: image[..., 0]).shape == (30, 40)
jaxsal.checkpoints.load_model(sys.argv[1])
assert state() == before and Image.MAX_IMAGE_PIXELS == 100
"""
    released = RELEASED / "format1"
    subprocess.run([sys.executable, "-c", code, released], check=True, cwd=tmp_path)
