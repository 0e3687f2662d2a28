"""Draw the README's picture, docs/images/results.jpg: `python docs/draw_results.py`."""

from pathlib import Path

import numpy as np

import jaxsal
from jaxsal.io.images import read_image
from jaxsal.io.pictures import overlay, write_picture

IMAGES = Path(__file__).with_name("images")
SHAPES = {"photo.jpg": (256, 384), "panorama.jpg": (256, 512)}

if __name__ == "__main__":
    columns = []
    for name, shape in SHAPES.items():
        image = read_image(IMAGES / name, shape)
        pictures = image, overlay(image, jaxsal.predict(image))
        framed = [np.pad(p, [(3, 3), (3, 3), (0, 0)], constant_values=255) for p in pictures]
        columns.append(np.vstack(framed))
    write_picture(IMAGES / "results.jpg", np.hstack(columns))
