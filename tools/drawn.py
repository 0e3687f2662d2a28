"""Synthetic images of kinds that the eye-tracking sets lack."""

import colorsys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

Box = tuple[int, int, int, int]
Colour = tuple[int, ...]

_WORDS = (
    "home news sport shop sale travel weather music video search about contact world today best "
    "new free summer festival city night live open market review guide story offer price more "
    "learn start your our the and with from for design health money school garden photo 20% 2026"
)


def odd_one_out(rng: np.random.Generator) -> tuple[Image.Image, np.ndarray]:
    """Dull shapes and one or two vivid ones, with a map that is mostly on the vivid ones."""
    width, height = [(512, 384), (512, 384), (640, 360), (440, 440)][rng.integers(4)]
    level = rng.choice([0.1, 0.3, 0.45, 0.5, 0.6, 0.8, 0.95])
    ends = (level + rng.normal(0, 0.04, (2, 1, 3)) * rng.integers(2)).clip(0, 1)
    image = Image.fromarray(np.uint8(255 * ends)).resize((width, height), Image.Resampling.BILINEAR)
    draw, (y, x) = ImageDraw.Draw(image), np.ogrid[:height, :width]
    truth = 0.03 * np.exp(-8 * ((x / width - 0.5) ** 2 + (y / height - 0.5) ** 2))
    radius, is_uniform = rng.uniform(9, 36), rng.random() < 0.5
    hue, sides = rng.random(), rng.choice([40, 40, 40, 4, 3])
    value = (level + rng.choice([-1, 1]) * rng.uniform(0.08, 0.3)).clip(0.2, 0.8)
    step = int(radius * rng.uniform(2.6, 5))
    places = rng.permutation(np.mgrid[step // 2 : width : step, step // 2 : height : step].T)
    places = rng.permutation(places.reshape(-1, 2))[: rng.choice([6, 12, 24, 200])]
    places = places + rng.uniform(-1, 1, places.shape) * (step / 2 - radius) * rng.integers(2)
    places = places.clip(radius, (width - radius, height - radius))
    for index, (left, top) in reversed(list(enumerate(places))):
        is_vivid = index < 1 + (len(places) == 24)
        size = radius * (1 if is_uniform else rng.uniform(0.5, 1 if is_vivid else 1.6))
        dull = (
            (hue, 0.12, value) if is_uniform else (rng.random(), *rng.uniform((0, 0.3), (0.3, 0.7)))
        )
        vivid = rng.random(), *rng.uniform(0.8, 1, 2)
        draw.regular_polygon(
            (left, top, size), int(sides), fill=_rgb(*(vivid if is_vivid else dull))
        )
        spread = np.hypot(20, size / 2)
        blob = np.exp(-0.5 * ((x - left) ** 2 + (y - top) ** 2) / spread**2)
        truth += blob * (1 if is_vivid else 0.4 / len(places))
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.2))), truth


class Pages:
    """Web pages and posters, laid out at random from photographs, words and pieces of screens."""

    def __init__(
        self, photos: Sequence[Path], screens: Sequence[Path], fonts: Sequence[Path], seed: int = 0
    ):
        self.photos, self.screens, self.fonts = photos, screens, fonts
        self.rng = np.random.default_rng(seed)

    def page(self) -> Image.Image:
        rng, (width, height) = self.rng, (1024, 578)
        image = Image.new("RGB", (width, height), self._paper())
        margin, top = int(rng.choice([10, 80, 150, 150, 170])), int(rng.uniform(40, 90))
        bar = self._colour() if rng.random() < 0.5 else image.getpixel((0, 0))
        ImageDraw.Draw(image).rectangle((0, 0, width, top), bar)
        self._text(image, (margin, top // 5, margin + 220, top), top // 2, words=1)
        self._text(image, (margin + 280, top // 2, width - margin, top), 13, words=9)
        self._fill(image, (margin, top + 10, width - margin, height + 40), 0)
        return image

    def collage(self) -> Image.Image:
        """One screen's top, and below it the parts of others, each near its own place."""
        rng, image = self.rng, self._open(self.screens)
        width, height = image.size
        for _ in range(rng.integers(1, 3)):
            left, top = (
                int(rng.choice([0, rng.uniform(0.3, 0.6)]) * width),
                int(rng.uniform(0.15, 0.6) * height),
            )
            start = int(rng.uniform(0, top))
            part = self._open(self.screens).resize(image.size).crop((left, start, width, height))
            image.paste(part, (left, top))
        if rng.random() < 0.6:
            left, top, side = (int(v) for v in rng.uniform((150, 80, 120), (650, 330, 330)))
            self._photo(image, (left, top, left + side, top + 3 * side // 4))
        return image

    def poster(self) -> Image.Image:
        rng = self.rng
        width, height = [(480, 640), (405, 720), (640, 480), (768, 432)][rng.integers(4)]
        image = Image.new("RGB", (width, height), self._colour())
        top, bottom = [(0, 1), (0.3, 1), (0.25, 0.75), (0, 0.65)][rng.integers(4)]
        self._photo(image, (0, int(top * height), width, int(bottom * height)))
        for size, words in ((rng.uniform(0.08, 0.15), 2), (rng.uniform(0.025, 0.05), 6)):
            left, top = (int(v) for v in rng.uniform(0.03, (0.25, 0.8)) * (width, height))
            self._text(image, (left, top, width, height), int(size * width), words)
        return image

    def _fill(self, image: Image.Image, box: Box, depth: int) -> None:
        rng, (left, top, right, bottom) = self.rng, box
        width, height = right - left, bottom - top
        if max(width, height) > 200 and rng.random() < (1, 0.85, 0.7, 0.5, 0)[depth]:
            share = rng.uniform(0.3, 0.7)
            x, y = int(left + share * width), int(top + share * height)
            beside = (left, top, x - 6, bottom), (x + 6, top, right, bottom)
            above = (left, top, right, y - 6), (left, y + 6, right, bottom)
            for part in beside if width * rng.uniform(0.4, 1.3) > height and width > 100 else above:
                self._fill(image, part, depth + 1)
        elif min(width, height) > 40:
            if rng.random() < 0.4:
                self._photo(image, box)
            elif rng.random() < 0.25:
                ImageDraw.Draw(image).rounded_rectangle(box, 6, self._colour())
            else:
                self._text(image, (left, top + 50, right, bottom), int(rng.uniform(9, 13)), 90)
            if rng.random() < 0.7:
                title = left + 6, top + 6, right, top + 50
                self._text(image, title, int(rng.uniform(14, 36)), 3)

    def _photo(self, image: Image.Image, box: Box) -> None:
        image.paste(ImageOps.fit(self._open(self.photos), (box[2] - box[0], box[3] - box[1])), box)

    def _text(self, image: Image.Image, box: Box, size: int, words: int) -> None:
        rng, (left, top, right, bottom) = self.rng, box
        font = ImageFont.truetype(rng.choice(np.array(self.fonts)), size)
        is_dark = np.mean(image.crop((left, top, left + 3 * size, top + size))) < 128
        ink = _rgb(rng.random(), rng.choice([0, 0, 0.8]), 1 if is_dark else rng.uniform(0, 0.6))
        case, x = rng.choice([str.upper, str.title, str.title] if words < 9 else [str.lower]), left
        for word in map(case, rng.choice(_WORDS.split(), words)):
            length = font.getlength(f"{word} ")
            if x + length > right and x > left:
                x, top = left, top + int(1.35 * size)
            if top + size <= bottom:
                ImageDraw.Draw(image).text((x, top), word, ink, font)
            x += length

    def _open(self, files: Sequence[Path]) -> Image.Image:
        return Image.open(files[self.rng.integers(len(files))]).convert("RGB")

    def _paper(self) -> Colour:
        return _rgb(self.rng.random(), 0.04, self.rng.choice([1, 1, 1, 0.94, 0.15]))

    def _colour(self) -> Colour:
        return _rgb(*self.rng.uniform((0, 0, 0.15), 1))


def _rgb(*hsv: float) -> Colour:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(*hsv))
