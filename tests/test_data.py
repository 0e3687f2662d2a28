import imageio.v3 as iio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

from jaxsal import InputError, sphere
from jaxsal.data.batching import epoch_steps, training_batches, validation_batches, validation_order
from jaxsal.data.leaks import without_copies
from jaxsal.data.prepared import Prepared
from jaxsal.data.splits import read_split
from jaxsal.io.fixations import read_fixations
from jaxsal.io.images import Picture, read_image
from jaxsal.io.maps import read_map
from jaxsal.io.resizing import fit_map
from jaxsal.settings import DataSettings
from tests.helpers import photo, uniform, write_scenes

PIXELS = (255 * uniform(20, 40, 3)).astype(np.uint8)


def folder(root, table=None, names=("a.png",)):
    (root / "images").mkdir(parents=True)
    for name in names:
        iio.imwrite(root / "images" / name, PIXELS, extension=".png")
    if table:
        (root / "fixations.csv").write_text(table)
    return root


def read(root, split="all", projection=None, **settings):
    return read_split(DataSettings(str(root), **{"sigma": 2.0} | settings), split, projection)


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y\na.png,10.5,3\na.png,7,8",
        "\ufeffImage, X, Y\r\na.png, 10.5, 3\r\n\r\n,,\r\na.png, 7, 8\r\n",
        "Study 4, day 2\n\nimage;x;y\na.png;10,5;3\na.png;7;8\n",
        'y\tobserver\tx\timage\n3\t0\t10.5\t"a.png"\nNaN\t0\t\ta.png\n8\t1\t7\ta.png\n',
        'image,x,y,\ra.png,"10,5",3,\rimage,x,y,\r# a note\ra.png,7,8,\r',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "f.csv").write_bytes(text.encode())
    table = read_fixations(tmp_path / "f.csv")
    assert table.projection == "flat" and list(table.rows) == ["a.png"]
    assert_array_equal(table.rows["a.png"][:, :2], [[10.5, 3], [7, 8]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,x,y\na,5,5", "needs a header"),
        ("image,x,y\na,5,five", "line 2: 'five' is not a number"),
        ("image,x,y\na,10,5,3", "4 fields"),
        ('image,x,y\na,"1,234",3', "decimals or thousands"),
        ("image,x,x,y\na,5,6,7", "more than one column named x"),
        ("image,x,y\na,0.5,0.2", "fractions"),
        ("image,longitude,latitude\na,270,0", "outside longitude"),
        ("image,longitude,latitude\n" + "a,-2.9,0.4\n" * 3, "radians"),
        ("image,x,y\nb,5,5", "names 'b'"),
        ("image,x,y\n" + "a,500,5\n" * 10, "lie outside"),
    ],
)
def test_ambiguous_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(folder(tmp_path, text))


def test_flat_fixations_become_gaussians(tmp_path):
    table = "image,x,y\nA.PNG,10.9,3.2\nimages/a.png,10,3\na,39.5,19.5\na,45,3\n"
    split = read(folder(tmp_path, table, ("a.PNG", "b.png", ".hidden.png", "notes.txt")))
    (example,), counts = split.examples, np.zeros((20, 40))
    counts[3, 10], counts[19, 39] = 2, 1
    expected = ndimage.gaussian_filter(counts, 2, mode="constant", truncate=8)
    assert split.skipped == ["b"] and example.counts((5, 10)).sum() == 3
    assert_array_equal(example.counts((20, 40)), counts)
    assert_allclose(example.truth() / example.truth().max(), expected / expected.max(), atol=1e-6)


def test_sphere_fixations_light_both_edges_and_weigh_alike(tmp_path):
    table = "image,longitude,latitude\na,179.9,0\na,0,-80\na,180,90\n"
    (example,) = read(folder(tmp_path, table), sigma=3.0).examples
    truth = example.truth()
    mass = truth * sphere.area_weights(truth.shape)
    assert truth[256, 0] > 0.9 * truth[256, -1] > 0
    assert_allclose([part.sum() for part in np.split(mass, [128, 384])], 1, atol=0.02)
    with pytest.raises(InputError, match="360° data"):
        read(tmp_path, projection="flat")


def test_without_split_folders_names_decide(tmp_path):
    names = [f"{i}.png" for i in range(60)]
    table = lambda names: "image,x,y\n" + "".join(f"{name},5,5\n" for name in names)
    found = lambda root, split: {e.name for e in read(root, split).examples}
    large, small = (folder(tmp_path / str(n), table(names[:n]), names[:n]) for n in (60, 30))
    assert 6 <= len(found(large, "val")) <= 20 and found(small, "val") < found(large, "val")
    few = folder(tmp_path / "few", table(names[:2]), names[:2])
    assert len(found(few, "val")) == len(found(few, "train")) == 1
    assert found(large, "train") ^ found(large, "val") == found(large, "all")


def test_a_folder_of_data_sets(tmp_path):
    for name in ("one", "two"):
        folder(tmp_path / name / "Train", "image,x,y\na,5,5\nb,5,5", ("a.png", "b.png"))
    examples = read(tmp_path, "train", sigmas={"two": 9.0}, exclude=("one/b*",)).examples
    assert [(e.name, e.sigma) for e in examples] == [("one/a", 2), ("two/a", 9), ("two/b", 9)]


@pytest.mark.parametrize("projection", ["flat", "sphere"])
def test_the_samples_fixations_follow_its_maps(projection):
    example = read_split(DataSettings(), "val", projection).examples[0]
    truth = example.truth()
    assert example.projection == projection
    assert np.average(truth, weights=example.counts(truth.shape)) > 3 * truth.mean()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_exif_rotation(tmp_path, suffix):
    upright = np.asarray(Image.fromarray(PIXELS).resize((400, 200), Image.BICUBIC))
    exif, path = Image.Exif(), tmp_path / f"turned{suffix}"
    exif[274] = 6
    options = {"quality": 98, "subsampling": 0} if suffix == ".jpg" else {}
    Image.fromarray(np.rot90(upright)).save(path, exif=exif, **options)
    assert Picture(path).tagged.shape == (200, 400) and read_image(path, (30, 50)).shape == (
        30,
        50,
        3,
    )
    assert np.abs(read_image(path).astype(int) - upright).mean() < 2


def test_grey_deep_and_transparent_images(tmp_path):
    grey, path = PIXELS[..., 0], tmp_path / "x.png"
    for pixels in (grey, grey.astype(np.uint16) * 257, np.dstack([grey] * 3 + [0 * grey + 255])):
        iio.imwrite(path, pixels)
        assert_array_equal(read_image(path), np.dstack([grey] * 3))
        assert_allclose(read_map(path) / read_map(path).max(), grey / grey.max(), atol=1e-6)
    iio.imwrite(path, np.dstack([PIXELS, 0 * grey]))
    assert (read_image(path) == 255).all()
    with pytest.raises(InputError, match="in colour"):
        read_map(path)


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    (tmp_path / "huge.ppm").write_bytes(b"P6 40000 20000 255 ")
    with pytest.raises(InputError, match="more than 500,000,000 pixels"):
        read_image(tmp_path / "huge.ppm")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "bmp", "ppm"])
def test_only_our_own_limit_on_pixels_counts(suffix, tmp_path, monkeypatch):
    Image.new("RGB", (40, 30)).save(tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_image(tmp_path / f"a.{suffix}").shape == (30, 40, 3)
    assert Image.MAX_IMAGE_PIXELS == 100


def test_prepared_examples_are_keyed_by_files_and_recipe(tmp_path):
    root, calls = write_scenes(tmp_path, "flat", train=3), []

    def prepared(*recipe):
        calls.clear()
        prepare = lambda e: calls.append(e.name) or {"x": e.truth((2, 2))}
        return Prepared(read(root, "train").examples, prepare, *recipe).ready(), sorted(calls)

    source, first = prepared("a", 1)
    assert len(first) == 3 and prepared("a", 1)[1] == [] and prepared("a", 2)[1] == first
    iio.imwrite(root / "train/images/train0.png", PIXELS)
    iio.imwrite(root / "train/maps/train1.png", PIXELS[..., 0])
    source.paths[2].write_bytes(b"cut short")
    assert prepared("a", 1)[1] == first


class Numbers(list):
    def __init__(self, shapes):
        super().__init__({"x": np.array(index)} for index in range(len(shapes)))
        self.shapes = shapes


def test_a_batch_holds_one_shape_and_an_epoch_every_example():
    source = Numbers("abacabaaaab")
    count = epoch_steps(source, 3)
    stream = lambda *steps: [b["x"].tolist() for b in training_batches(source, 3, 0, range(*steps))]
    order = validation_order(source, 3).tolist()
    assert count == 3 + 1 + 1 and stream(3, 9) == stream(9)[3:]
    for batches in (stream(count), order):
        assert set(np.ravel(batches)) == set(range(11))
        assert all(len({source.shapes[index] for index in batch}) == 1 for batch in batches)


def test_batches_cover_each_epoch_and_resume():
    source = Numbers([None] * 10)
    stream = lambda *steps: np.concatenate(
        [b["x"] for b in training_batches(source, 4, 0, range(*steps))]
    )
    first, second = stream(5).reshape(2, 10)
    assert sorted(first) == sorted(second) == list(range(10)) and list(first) != list(second)
    assert_array_equal(stream(2, 5), stream(5)[8:])
    *_, last = validation_batches(source, validation_order(source, 4))
    assert last["x"].tolist() == [8, 9, 9, 9]


def test_a_smaller_copy_is_a_leak_and_a_changed_detail_is_not(tmp_path):
    changed = photo().copy()
    changed[100:116, 100:116] = 255
    root = folder(tmp_path, "image,x,y\na,5,5\nb,5,5\nc,5,5")
    for name, pixels in (("a.png", photo()), ("b.jpg", photo((120, 160))), ("c.png", changed)):
        iio.imwrite(root / "images" / name, pixels)
    first, *rest = read(root).examples
    assert [example.name for example in without_copies(rest, [first])] == ["c"]


@pytest.mark.parametrize("shape", [(480, 641), (20, 200), (1000, 9), (1, 1), (299, 96)])
def test_maps_are_resized_as_pillow_does_and_keep_their_ties(shape):
    values = uniform(300, 96)
    assert_allclose(
        fit_map(values, shape, "flat"), Image.fromarray(values).resize(shape[::-1], 2), atol=1e-6
    )
    thrice = Image.fromarray(np.tile(values, 3)).resize((3 * shape[1], shape[0]), 2)
    assert_allclose(
        fit_map(values, shape, "sphere"), np.split(np.array(thrice), 3, 1)[1], atol=1e-6
    )
    assert not np.ptp(fit_map(0 * values + 0.3, shape, "flat"))
