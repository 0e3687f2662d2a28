"""Synthetic data sets in the layouts of the published ones."""

import imageio.v3 as iio
import numpy as np
from PIL import Image
from scipy.io import savemat


def _save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        savemat(path, content)
    elif isinstance(content, str):
        path.write_text(content)
    elif path.suffix == ".bin":
        (content / content.sum()).astype("<f4").tofile(path)
    else:
        iio.imwrite(path, content)


def picture(shape, seed):
    coarse = np.random.default_rng(seed).integers(256, size=(3, 4, 3), dtype=np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(shape[::-1], Image.BICUBIC))


def blob(shape, row=5, column=9):
    y, x = np.indices(shape)
    return (255 * np.exp(-((y - row) ** 2 + (x - column) ** 2) / 30)).astype(np.uint8)


def write_salicon(root, shape=(24, 32), **sizes):
    """Three observers an image, one of them empty. The first training image is grey."""
    for number, (split, size) in enumerate(sizes.items()):
        for index in range(size):
            name = f"COCO_{split}2014_{index:012}"
            image = picture(shape, [number, index])
            _save(root / "images" / split / f"{name}.jpg", image if index else image[..., 0])
            gaze = np.empty(
                (3, 1), [(key, object) for key in ("location", "timestamp", "fixations")]
            )
            for row, points in enumerate(([[10, 6], [1, 1]], [], [[10 + index % 9, 6], [99, 999]])):
                gaze[row, 0] = np.array(points), np.arange(len(points)), np.array(points)
            if split != "test":
                _save(root / "maps" / split / f"{name}.png", blob(shape))
                _save(
                    root / "fixations" / split / f"{name}.mat", {"resolution": shape, "gaze": gaze}
                )
    return root


def _marks(shape):
    marks = np.zeros(shape, np.uint8)
    marks[5, 9] = marks[20, 3] = 1
    return marks


def write_cat2000(root, shape=(27, 48)):
    for number, category in enumerate(("Action", "Sketch")):
        for name in ("001", "003", "005", "007"):
            image = picture(shape, [number, int(name), 2000])
            _save(root / f"trainSet/Stimuli/{category}/{name}.jpg", image)
            _save(root / f"trainSet/Stimuli/{category}/Output/{name}_SaliencyMap.jpg", blob(shape))
            _save(root / f"trainSet/FIXATIONMAPS/{category}/{name}.jpg", blob(shape))
            _save(root / f"trainSet/FIXATIONLOCS/{category}/{name}.mat", {"fixLocs": _marks(shape)})
    return root


def write_mit1003(root, shape=(24, 32)):
    for index in range(5):
        _save(root / f"ALLSTIMULI/i{index}.jpeg", picture(shape, index))
        _save(root / f"ALLFIXATIONMAPS/i{index}_fixMap.jpg", blob(shape))
        _save(
            root / f"ALLFIXATIONMAPS/i{index}{'_' if index else ''}fixPts.jpg", 255 * _marks(shape)
        )
    return root


def write_salient360_2017(root, shape=(32, 64)):
    """2, 3 and 4 are for training and 1 for testing; 40 has no head map."""
    for n in (1, 2, 3, 4, 40):
        _save(root / f"Images/P{n}.jpg", picture(shape, n))
        if n != 40:
            _save(root / f"HeadSalMaps/SH{'_' * (n == 3)}{n}.bin", blob(shape, 16, 40))
        _save(root / f"HeadEyeSalMaps/SHE{n}.bin", blob(shape, 12, 20))
        _save(root / f"Scanpaths/SP{n}.txt", "1,0.1,21,13\n2,0.4,64,32\n1,0.1,1,1\n")
    return root


def write_salient360_2018(root):
    """Number 7 is 2017's test image again, at another size."""
    for n, seed in ((5, 105), (6, 106), (7, 1), (8, 108)):
        _save(root / f"Stimuli/P{n}_128x64.jpg", picture((64, 128), seed))
        header = "Idx, longitude, latitude, start timestamp\n"
        for kind, eye in (("H", ""), ("HE", "L"), ("HE", "R")):
            _save(root / f"{kind}/SalMaps/{kind}salmap_{n}_64x32_32b.bin", blob((32, 64), 16, 40))
            rows = "0, 0.625, 0.5, 0\n1, 1.0, 0.25, 200\n0, 0.5, 0.5, 0\n"
            _save(root / kind / "Scanpaths" / eye / f"{kind}scanpath_{n}.txt", header + rows)
    return root
