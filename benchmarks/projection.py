"""Train and score the network that tells untagged panoramas from flat 2:1 images.

python -m benchmarks.projection PANORAMAS PHOTOGRAPHS SCREENSHOTS [--write]

Each argument is a folder, searched to any depth. The scores are from five-fold cross-validation
over the files. `--write` then trains on all of them, and replaces the shipped weights.
"""

import io
import sys
from pathlib import Path

import jax
import numpy as np
import optax
from PIL import Image, ImageDraw, ImageOps
from scipy.ndimage import gaussian_filter1d

from jaxsal.data.synthetic import render
from jaxsal.io import content
from jaxsal.io.describing import SURE
from jaxsal.io.tables import markdown

SIZE, FOLDS, HIDDEN = (1024, 512), 5, 32
Random = np.random.Generator


def saved(image: Image.Image, rng: Random) -> Image.Image:
    """At some size, contrast and quality."""
    width = int(rng.choice([256, 400, 512, 640, 1024], p=[0.08, 0.07, 0.15, 0.1, 0.6]))
    image = image.resize((width, width // 2), Image.Resampling.BICUBIC)
    if rng.random() < 0.2:
        image = Image.fromarray((np.asarray(image) * rng.uniform(0.25, 1)).astype(np.uint8))
    if rng.random() < 0.3:
        return image
    image.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(40, 96)))
    return Image.open(file)


def shade(rng: Random) -> int:
    return int(rng.choice([0, 255, rng.integers(256)]))


def turned(image: Image.Image, rng: Random) -> Image.Image:
    """About the vertical axis, and at times with a clear sky, stars or a cap over a pole."""
    pixels = np.roll(image, rng.integers(image.width), axis=1)[:, :: rng.choice([-1, 1])].copy()
    for rows in (pixels, pixels[::-1]):
        if rng.random() < 0.3:
            clear = (rng.uniform(4, 10) - 20 * np.linspace(0, 1, len(rows))).clip(0, 1)[:, None]
            rows[:] = rows + clear * (gaussian_filter1d(rows.mean(axis=1), 40)[:, None] - rows)
        if rng.random() < 0.05:
            rows[rng.random(rows.shape) < 0.002] = 255
        if rng.random() < 0.15:
            rows[: int(rng.uniform(0.02, 0.2) * len(rows))] = shade(rng)
    return Image.fromarray(pixels)


def cropped(image: Image.Image, rng: Random) -> Image.Image:
    return ImageOps.fit(image, SIZE, centering=(rng.random(), rng.choice([0, rng.random(), 1])))


def boxed(image: Image.Image, rng: Random) -> Image.Image:
    """With bars above and below, at the sides, or all round."""
    width, height = (int(side * rng.choice([1, rng.uniform(0.5, 0.99)])) for side in SIZE)
    page = Image.new("L", SIZE, shade(rng))
    page.paste(ImageOps.fit(image, (width, height)), (512 - width // 2, 256 - height // 2))
    return page


def cut_out(image: Image.Image, rng: Random) -> Image.Image:
    """A subject on a plain ground, as in a catalogue."""
    mask, (x, y) = Image.new("L", SIZE), rng.uniform(0.35, 0.65, 2) * SIZE
    corners = (x, y) + rng.uniform(-1, 1, (7, 2)) * rng.uniform(0.15, 0.35, 2) * SIZE
    ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), 255)
    return Image.composite(cropped(image, rng), Image.new("L", SIZE, shade(rng)), mask)


def examples(folders: list[Path]) -> list[tuple[str, int, np.ndarray]]:
    """Each example's kind, fold and cues."""
    rng, found = np.random.default_rng(0), []

    def add(kind: str, number: int, image: Image.Image) -> None:
        found.append(
            (
                kind,
                number % FOLDS,
                content.cues(content.grey_thumbnail(content.grey_sample(saved(image, rng)))),
            )
        )

    changes = {
        "panoramas": [lambda image, _: image] + [turned] * 39,
        "photographs": [cropped],
        "screenshots": [lambda image, _: image.resize(SIZE)] + [cropped] * 7 + [boxed] * 2,
    }
    for (kind, kept), folder in zip(changes.items(), folders, strict=True):
        paths = sorted(p for p in folder.rglob("*.[jp][pn]g") if p.parent.name != "maps")
        for number, path in enumerate(paths):
            image = ImageOps.contain(Image.open(path).convert("L"), (1024, 1024))
            for change in kept:
                add(kind, number, change(image, rng))
            if kind == "photographs" and number % 2:
                add(
                    "photographs with margins",
                    number,
                    (boxed, cut_out)[number % 8 == 1](image, rng),
                )
    for number in range(400):
        scene, flat = (Image.fromarray(render(kind, rng)[0]) for kind in ("sphere", "flat"))
        add("synthetic panoramas", number, scene.convert("L"))
        add("synthetic flat scenes", number, cropped(flat.convert("L"), rng))
    return found


def fit(cues: np.ndarray, is_sphere: np.ndarray) -> dict[str, np.ndarray]:
    mean, deviation, count = cues.mean(0), cues.std(0), cues.shape[1]
    scaled, rng = (cues - mean) / deviation, np.random.default_rng(0)
    weights = {
        "kernel": rng.normal(0, count**-0.5, (count, HIDDEN)),
        "bias": np.zeros(HIDDEN),
        "head": rng.normal(0, 0.1, HIDDEN),
        "direct": np.zeros(count),
        "offset": np.zeros(()),
    }
    optimizer = optax.adam(optax.cosine_decay_schedule(0.02, 1500))

    def loss(weights: dict, key: jax.Array) -> jax.Array:
        noisy = scaled + 0.15 * jax.random.normal(key, scaled.shape)
        errors = optax.sigmoid_binary_cross_entropy(content.network(weights, noisy), is_sphere)
        return errors.mean() + 1e-4 * optax.tree.norm(weights, squared=True)

    def step(state: tuple, key: jax.Array) -> tuple[tuple, None]:
        updates, moments = optimizer.update(jax.grad(loss)(state[0], key), state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    keys = jax.random.split(jax.random.key(0), 1500)
    weights = jax.device_get(jax.lax.scan(step, (weights, optimizer.init(weights)), keys)[0][0])
    for linear, constant in (("kernel", "bias"), ("direct", "offset")):
        weights[linear] = (weights[linear].T / deviation).T
        weights[constant] = weights[constant] - mean @ weights[linear]
    return weights


def main() -> None:
    folders = [Path(word) for word in sys.argv[1:] if word != "--write"]
    kinds, folds, cues = map(np.array, zip(*examples(folders), strict=True))
    is_sphere, odds = np.char.endswith(kinds, "panoramas"), np.zeros(len(kinds))
    for held in (folds == fold for fold in range(FOLDS)):
        odds[held] = content.network(fit(cues[~held], is_sphere[~held]), cues[held])
    rows = [["", "Images", "Misread", "Refused"]]
    for kind in dict.fromkeys(kinds):
        right = np.where(is_sphere, odds, -odds)[kinds == kind]
        shares = np.mean(right <= -SURE), np.mean(np.abs(right) < SURE)
        rows.append([kind, str(len(right)), *(f"{share:.1%}" for share in shares)])
    print(markdown(rows))
    if "--write" in sys.argv:
        np.savez(content.WEIGHTS, **fit(cues, is_sphere))


if __name__ == "__main__":
    main()
