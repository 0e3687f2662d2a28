"""Crops at 9:16, beside the centre and the smartcrop package, against people's fixations.

uv run --with smartcrop --with "opencv-python-headless<5" python -m benchmarks.crops SET...

Each SET is a folder of photographs with fixations. Faces are model-labelled, by OpenCV's Haar
cascade, and count if they fit the window and drew a twentieth of the fixations.
"""

import sys
import time
from collections import defaultdict

import cv2
import numpy as np
from PIL import Image
from smartcrop import SmartCrop

import jaxsal
from jaxsal.data.example import Example
from jaxsal.data.splits import read_split
from jaxsal.inference.crops import crop_of, crop_size
from jaxsal.settings import DataSettings

ASPECT = 9 / 16


def watched_faces(example: Example, width: int) -> list[tuple[int, int]]:
    """Each one's left and right."""
    cascade = cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_frontalface_alt2.xml")
    grey = cv2.cvtColor(example.pixels(), cv2.COLOR_RGB2GRAY)
    return [
        (box[0], box[0] + box[2])
        for box in cascade.detectMultiScale(grey, 1.2, 3, minSize=(28, 28))
        if (abs(example.fixations - box[:2] - box[2:] / 2) < box[2:] / 2).all(1).mean() > 0.05
        and box[2] < 0.8 * width
    ]


def is_spoilt(faces: list[tuple[int, int]], left: float, width: int) -> bool:
    """Whether an edge shows over a tenth of a face, and is in it or within 3% of the window."""
    return any(
        first + 0.1 * (last - first) < edge < last + 0.03 * width
        for a, b in faces
        for first, last, edge in ((a, b, left + width), (-b, -a, -left))
    )


def kept(example: Example, left: float, width: int) -> float:
    return np.mean((example.fixations[:, 0] >= left) & (example.fixations[:, 0] < left + width))


def most_attention(pixels: np.ndarray, size: tuple[int, int]) -> int:
    return np.convolve(jaxsal.predict(pixels).sum(0), np.ones(size[1]), "valid").argmax()


def smartcrop(pixels: np.ndarray, size: tuple[int, int]) -> int:
    # As its own command does: the aspect ratio at 100 pixels, here with the largest window alone.
    found = SmartCrop().crop(Image.fromarray(pixels), 100, round(100 / ASPECT), min_scale=1)
    return found["top_crop"]["x"]


METHODS = {
    "lite": lambda pixels, size: crop_of(jaxsal.predict(pixels), size)[1],
    "best": lambda pixels, size: crop_of(jaxsal.predict(pixels, model="best"), size)[1],
    "most attention": most_attention,
    "smartcrop": smartcrop,
    "centre": lambda pixels, size: (pixels.shape[1] - size[1]) // 2,
}

if __name__ == "__main__":
    shares, spoilt, seconds = defaultdict(list), defaultdict(list), defaultdict(list)
    for root in sys.argv[1:]:
        for example in read_split(DataSettings(root, usual_sigma=True), "val").examples:
            pixels, size = example.pixels(), crop_size(example.shape, ASPECT)
            faces = watched_faces(example, size[1])
            for name, method in METHODS.items():
                start, left = time.perf_counter(), method(pixels, size)
                seconds[name].append(time.perf_counter() - start)
                shares[name, root].append(kept(example, left, size[1]))
                spoilt[name] += [is_spoilt(faces, left, size[1])] * bool(faces)
    for name in METHODS:
        each = " ".join(f"{np.mean(shares[name, root]):.1%}" for root in sys.argv[1:])
        faces = f"{sum(spoilt[name])} of {len(spoilt[name])}"
        print(f"{name}: keeps {each}; spoils {faces}; {1e3 * np.median(seconds[name]):.0f} ms")
