"""Gaze tables beside their images, and data sets that are not plainly flat."""

import unicodedata

import imageio.v3 as iio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxsal import InputError
from jaxsal.data import DataSettings, read_split
from tests.helpers import gpano, painted, panorama, peak, photo, spot

# Fractions of the image, spread as people's are.
POINTS = np.random.default_rng(0).normal(0.5, 0.2, (300, 2)).clip(0.01, 0.99)


def read(root, text, pixels=None, name="a.jpg", encoding="utf-8", **options):
    (root / "images").mkdir(exist_ok=True)
    iio.imwrite(root / "images" / name, photo((480, 640)) if pixels is None else pixels, **options)
    (root / "fixations.csv").write_bytes(text.encode(encoding))
    (example,) = read_split(DataSettings(str(root), 3.0), "all").examples
    return example


def rows(points, header="image,x,y", more=""):
    return header + "\n" + "".join(f"a,{x:.3f},{y:.3f}{more}\n" for x, y in points)


@pytest.mark.parametrize(
    ("scale", "stray", "message"),
    [
        (1, 2.4, "fractions"),
        (1, -999, "fractions"),
        (100, 112, "percentages"),
        (100, 9999, "percentages"),
        ((320, 240), 700, "about 320×240, but the images are 640×480"),
        ((800, 600), -999, "about 800×600, but the images are 640×480"),
    ],
)
def test_the_bulk_of_the_points_decides(tmp_path, scale, stray, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, rows([*POINTS * scale, (stray, stray)]))


@pytest.mark.parametrize("size", [(500, 375), (750, 560)])
def test_many_points_show_a_slightly_wrong_size(tmp_path, size):
    points = np.random.default_rng(1).normal(0.5, 0.2, (2000, 2))
    assert len(read(tmp_path, rows(points * (640, 480))).fixations) > 1900
    with pytest.raises(InputError, match="but the images are 640×480"):
        read(tmp_path, rows(points.clip(0.01, 0.99) * size))


def test_a_stray_does_not_hide_radians(tmp_path):
    with pytest.raises(InputError, match="radians"):
        read(tmp_path, rows([*POINTS, (50, 50)], "image,lon,lat"), panorama())


def test_points_for_another_size_are_scaled_if_the_table_gives_it(tmp_path):
    text = rows(POINTS * (320, 240), "image,x,y,image_width,image_height", ",320,240")
    assert_allclose(read(tmp_path, text).fixations, POINTS * (640, 480), atol=0.01)


def test_zeros_are_lost_samples(tmp_path):
    example = read(tmp_path, rows([*POINTS * (640, 480), *[(0, 0)] * 40, (-999, -999)]))
    assert (len(example.fixations), example.lost, example.dropped) == (300, 40, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    "text",
    [
        "observer,image,x,y\n#1,a,10,30\n#2,a,70,80\n# a note, of, some, length\n",
        "observer,image,x,y\np1,a,10,30\n#p1,a,5,5\np2,a,70,80\nTotal,a,80,110\n,Mean,40,55",
        "# image\tobserver\tx\ty\n\t\t[px]\t[px]\na\t1\t10\t30\na\t1\t.\t.\na\t1\tNone\tNone\n"
        "#a\t1\t5\t5\na\t2\t70\t80\nTotal\t\t80\t110\n",
    ],
)
def test_tables_give_the_clean_ones_points(tmp_path, text, encoding):
    example = read(tmp_path, text, encoding=encoding)
    assert_array_equal(example.fixations, [[10, 30], [70, 80]])
    assert len(set(example.observers)) == 2


def test_other_units_in_a_row_of_units_are_refused(tmp_path):
    with pytest.raises(InputError, match="'mm' is not a number"):
        read(tmp_path, "image,x,y\n-,mm,mm\na,10,30")


def test_accents_match_in_either_form(tmp_path):
    name = unicodedata.normalize("NFD", "Café.jpg")
    assert len(read(tmp_path, "image,x,y\ncafé,10,30", name=name).fixations) == 1


def test_a_table_in_pixels_does_not_say_what_the_images_are(tmp_path):
    text = rows(POINTS * (512, 256))
    assert read(tmp_path, text, panorama()).projection == "sphere"
    assert read(tmp_path, text, photo((256, 512))).projection == "flat"
    (tmp_path / "fixations.csv").unlink()
    (tmp_path / "maps").mkdir()
    np.save(tmp_path / "maps/a.npy", spot(0, 0))
    (tmp_path / "images/b.cr2").touch()
    split = read_split(tmp_path, "all")
    assert (split.examples[0].projection, split.skipped) == ("flat", ["b.cr2"])


def test_a_cropped_and_posed_panorama_is_placed_and_levelled(tmp_path):
    """The camera looks 20° up, and the photograph spans longitudes ±90 and latitudes ±45."""
    sizes = {"FullPanoWidth": 360, "CroppedAreaImageWidth": 180, "CroppedAreaImageHeight": 90}
    sizes |= {"CroppedAreaLeft": 90, "CroppedAreaTop": 45}
    xmp = gpano(**{f"{name}Pixels": n for name, n in sizes.items()}, PosePitchDegrees=20)
    part = spot(0, 10)[45:135, 90:270]
    example = read(tmp_path, "image,x,y\na,90,35", painted(part), xmp=xmp)
    assert_allclose(example.fixations, [[180, 60]], atol=0.01)
    for values in (example.truth(), example.placed(part), -example.pixels()[..., 1].astype(int)):
        assert peak(values) == pytest.approx((0, 30), abs=1.6)
    covered = example.covered((180, 360))
    assert covered[26, 180] and not covered[23, 180] and not covered[90, 0]
