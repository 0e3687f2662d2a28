"""`jaxsal crop`."""

from argparse import Namespace
from contextlib import ExitStack

import numpy as np

from jaxsal.cli.inputs import Input, for_each
from jaxsal.errors import require
from jaxsal.inference.crops import crop_of, crop_paths, crop_size, cropped_planes
from jaxsal.io.description import Description
from jaxsal.io.films import film_writer
from jaxsal.io.images import IMAGE_SUFFIXES
from jaxsal.io.pictures import write_picture
from jaxsal.io.resizing import even
from jaxsal.io.tables import csv_writer, write_json
from jaxsal.io.video import VIDEO_SUFFIXES


def crop(arguments: Namespace) -> int:
    return for_each(
        arguments,
        IMAGE_SUFFIXES + VIDEO_SUFFIXES,
        _outputs,
        lambda each: (_video if each.is_video else _image)(each),
        "flat",
    )


def _names(each: Input) -> list[str]:
    return ["." + aspect.replace(":", "x") for aspect in each.arguments.aspect]


def _outputs(each: Input) -> list[str]:
    if each.is_video:
        return [name + suffix for name in _names(each) for suffix in (".mp4", ".path.csv")]
    return [".crops.json", *(() if each.is_map else (f"{name}.jpg" for name in _names(each)))]


def _image(each: Input) -> Description:
    (density, found, picture), crops = each.image(), []
    pixels = picture.pixels() if picture else None
    for name, (aspect, ratio) in zip(_names(each), each.arguments.aspect.items(), strict=True):
        height, width = size = crop_size(found.eye_shape, ratio)
        top, left = crop_of(density, size)
        window = np.s_[top : top + height, left : left + width]
        box = {"left": left, "top": top, "width": width, "height": height}
        crops.append({"aspect": aspect, **box, "share": round(density[window].sum(dtype=float), 6)})
        if pixels is not None:
            each.write(f"{name}.jpg", write_picture, pixels[window])
    each.write(".crops.json", write_json, crops)
    return found


def _video(each: Input) -> Description:
    video, found, moments = each.video()
    require(min(found.eye_shape) > 1, f"{each.path} is too small to crop")
    shape, whole = even(found.eye_shape), even(found.shape)
    sizes = [crop_size(shape, ratio, 2) for ratio in each.arguments.aspect.values()]
    paths = crop_paths(moments, shape, sizes)
    with ExitStack() as files:
        films, tables = [], []
        for name, size in zip(_names(each), sizes, strict=True):
            tables.append(files.enter_context(each.opened(f"{name}.path.csv", csv_writer)))
            films.append(files.enter_context(each.opened(f"{name}.mp4", film_writer, video, size)))
            tables[-1](["seconds", "left", "top", "width", "height"])
        for frame, *corners in zip(each.frames_again(video), *paths, strict=True):
            planes = frame.planes(whole, films[0].format)
            for film, add_row, corner, size in zip(films, tables, corners, sizes, strict=True):
                film.add_planes(frame, cropped_planes(planes, corner, size))
                add_row([round(frame.time, 4), *corner[::-1], *size[::-1]])
    video.require_whole("what came before is written")
    return found
