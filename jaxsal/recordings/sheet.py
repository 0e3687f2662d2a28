"""A contact sheet of points over their images."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from jaxsal.data.example import Example
from jaxsal.evaluation.alignment import Points, is_inside

_CELL, _MARGIN, _COLUMNS = (400, 320), 28, 4
_MOST_IMAGES, _MOST_POINTS = 48, 400


def contact_sheet(examples: Sequence[Example], points: Points) -> np.ndarray:
    """Yellow marks a point on its image. Red marks one outside, drawn within the margin."""
    shown = examples[:: -(-len(examples) // _MOST_IMAGES)]
    columns = min(len(shown), _COLUMNS)
    size = columns * _CELL[0], math.ceil(len(shown) / columns) * _CELL[1]
    draw = ImageDraw.Draw(sheet := Image.new("RGB", size, (40, 40, 40)))
    for index, example in enumerate(shown):
        corner, own = (
            np.multiply(divmod(index, columns)[::-1], _CELL),
            np.array(example.shape[::-1]),
        )
        width, height = np.maximum(own * (np.subtract(_CELL, 2 * _MARGIN) / own).min(), 1).astype(
            int
        )
        left, top = corner + (_CELL - np.array([width, height])) // 2
        sheet.paste(
            Image.fromarray(example.pixels((int(height), int(width)))), (int(left), int(top))
        )
        fractions = points(example)
        draw.text(
            tuple(corner + 4), f"{ascii(example.image.name)[1:-1][:48]}: {len(fractions)}", "white"
        )
        for fraction in fractions[:: -(-len(fractions) // _MOST_POINTS)]:
            place = (fraction * (width, height) + (left, top)).clip(corner + 16, corner + _CELL - 8)
            colour = "yellow" if is_inside(fraction) else "red"
            draw.ellipse([*place - 2.5, *place + 2.5], colour, "black")
    return np.asarray(sheet)
