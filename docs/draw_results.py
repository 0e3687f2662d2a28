"""Draw the manual's pictures in docs/images: `python docs/draw_results.py`."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import jaxsal
from jaxsal.cli import main
from jaxsal.io.images import read_image
from jaxsal.io.pictures import overlay, write_picture
from jaxsal.io.resizing import resize_pixels

IMAGES = Path(__file__).with_name("images")
PHOTO, PANORAMA = IMAGES / "photo.jpg", IMAGES / "panorama.jpg"
HEIGHT, WIDTH, ODD = 384, 512, (4, 1)


def row(*pictures: np.ndarray, height: int = 256) -> np.ndarray:
    sized = (resize_pixels(p, (height, round(height * p.shape[1] / p.shape[0]))) for p in pictures)
    return np.hstack([np.pad(p, [(3, 3), (3, 3), (0, 0)], constant_values=255) for p in sized])


def with_maps(*pictures: np.ndarray, model: str = "lite", height: int = 256) -> np.ndarray:
    maps = (overlay(picture, jaxsal.predict(picture, model=model)) for picture in pictures)
    return np.vstack([row(*pictures, height=height), row(*maps, height=height)])


def poster() -> np.ndarray:
    image = Image.new("RGB", (288, HEIGHT), "#20304a")
    image.paste(Image.fromarray(read_image(PHOTO, (192, 288))), (0, 130))
    draw = ImageDraw.Draw(image)
    draw.text((20, 35), "CAT SHOW", "white", font_size=48)
    draw.text((20, 342), "Sunday, in the town hall", "#ccccdd", font_size=15)
    return np.asarray(image)


def odd_one_out(is_colour: bool) -> np.ndarray:
    """One vivid disc among dull ones, or one tilted bar among upright ones."""
    draw = ImageDraw.Draw(image := Image.new("RGB", (WIDTH, HEIGHT), "#b0b0b0"))
    for place in np.ndindex(6, 4):
        x, y, is_odd = 50 + 82 * place[0], 55 + 91 * place[1], place == ODD
        if is_colour:
            draw.circle((x, y), 20, "#10d020" if is_odd else "#787f8a")
        else:
            draw.line((x - 14 * is_odd, y - 22, x + 14 * is_odd, y + 22), "#303030", 6)
    return np.asarray(image)


def crops_and_view() -> np.ndarray:
    with tempfile.TemporaryDirectory() as out:
        main(["crop", str(PHOTO), "--aspect", "1:1", "--out", out])
        main(["views", str(PANORAMA), "--count", "1", "--fov", "90x60", "--out", out])
        crop, view = (next(Path(out).glob(f"{name}*.jpg")) for name in ("photo", "panorama"))
        return row(*map(read_image, (PHOTO, crop, PANORAMA, view)), height=180)


if __name__ == "__main__":
    pair = read_image(PHOTO, (256, 384)), read_image(PANORAMA, (256, 512))
    write_picture(IMAGES / "results.jpg", with_maps(*pair))
    write_picture(IMAGES / "framing.jpg", crops_and_view())
    for name in ("lite", "best"):
        pictures = read_image(PHOTO), odd_one_out(True), odd_one_out(False), poster()
        write_picture(IMAGES / f"{name}.jpg", with_maps(*pictures, model=name, height=180))
