"""A reader for your own layout: `<split>/NAME.jpg`, each beside a `NAME.txt` of x y lines.

python eval.py --model lite --data DIR --code examples/own_reader.py
"""

from pathlib import Path

import imageio.v3 as iio
import numpy as np

import jaxsal


@jaxsal.data.register_reader
class SideBySide(jaxsal.data.Reader):
    name = "side_by_side"

    @staticmethod
    def recognises(root: Path) -> bool:
        return any(path.with_suffix(".jpg").exists() for path in root.glob("val/*.txt"))

    def images(self, split: str) -> list[Path]:
        return sorted(self.root.glob(f"{split}/*.jpg"))

    def example(self, image: Path) -> jaxsal.data.Example:
        height, width = iio.improps(image).shape[:2]
        points = np.loadtxt(image.with_suffix(".txt"), ndmin=2)
        return jaxsal.data.Example(
            image.stem, "flat", image, (height, width), fixations=points, sigma=0.03 * width
        )
