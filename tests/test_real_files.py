"""Images as people have them."""

import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

import jaxsal
from jaxsal.data.synthetic import render
from jaxsal.io.images import Picture, read_image
from tests.helpers import correlation, uniform


def test_every_kind_of_file_gives_the_clean_copys_map(tmp_path, cli):
    folder = tmp_path / "été 2026"
    clean = Image.fromarray(render("flat", np.random.default_rng(3))[0])
    folder.mkdir()
    exif, grey = Image.Exif(), clean.convert("L")
    exif[274] = 8
    clean.transpose(Image.Transpose.ROTATE_270).save(
        folder / "turned.JPG", "JPEG", exif=exif, quality=98
    )
    clean.convert("CMYK").save(folder / "cmyk.jpeg", quality=98)
    clean.convert("RGBA").save(folder / "same stem.PNG")
    clean.quantize(dither=Image.Dither.NONE).save(folder / "palette.png")
    clean.save(folder / "same stem.webp", lossless=True)
    clean.save(folder / "scan.TIFF")
    cv2.imwrite(str(tmp_path / "deep.png"), np.asarray(clean)[..., ::-1].astype(np.uint16) * 257)
    (tmp_path / "deep.png").rename(folder / "deep.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(folder / "grey.png")
    cli("predict", folder, "--save", "npy", "--out", tmp_path / "out")
    maps = {path.stem: np.load(path) for path in (tmp_path / "out").glob("*.npy")}
    assert len(maps) == 8 and "same stem-webp" in maps
    for name, density in maps.items():
        assert (
            correlation(density, jaxsal.predict(np.asarray(grey if name == "grey" else clean)))
            > 0.98
        ), name


def test_radiance_is_tone_mapped_whatever_its_exposure(tmp_path):
    light = np.exp(6 * uniform(10, 30, 1)) * np.float32([1, 0.5, 0.25])
    for name, gain in (("dim", 2**-9), ("bright", 2**4)):
        cv2.imwrite(str(tmp_path / f"{name}.hdr"), gain * light[..., ::-1])
    dim, bright = (read_image(tmp_path / f"{name}.hdr").astype(int) for name in ("dim", "bright"))
    assert (
        Picture(tmp_path / "dim.hdr").tagged.shape == (10, 30) and np.abs(dim - bright).max() <= 1
    )
    assert (dim[..., 0] > dim[..., 2]).all() and correlation(
        dim[..., 1], np.log(light[..., 1])
    ) > 0.95
    (tmp_path / "dim.hdr").write_bytes((tmp_path / "dim.hdr").read_bytes()[:300])
    with pytest.raises(jaxsal.InputError, match="cut short"):
        read_image(tmp_path / "dim.hdr")


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's record of peak memory")
@pytest.mark.slow
def test_the_wild_panoramas_take_under_a_gigabyte(shared, tmp_path):
    code = "import sys, jaxsal.cli; status = jaxsal.cli.main();"
    code += "print(open('/proc/self/status').read()); sys.exit(status)"
    words = [sys.executable, "-c", code, "predict", shared / "wild", "--out", tmp_path]
    out = subprocess.check_output(words, text=True, env=os.environ | {"JAX_PLATFORMS": "cpu"})
    assert out.count(": sphere") == 4 and "sphere-cropped.jpg: flat" in out
    assert int(out.split("VmHWM:")[1].split()[0]) * 1024 < 1e9
    assert np.load(tmp_path / "large_13320x6660.npy").shape == (1024, 2048)
