"""`jaxsal predict`."""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from jaxsal.cli.arguments import FORMATS
from jaxsal.cli.inputs import Input, for_each
from jaxsal.cli.views import describe_views
from jaxsal.errors import require
from jaxsal.inference.opening import DEFAULT_MODEL
from jaxsal.io import layouts, pictures, samples
from jaxsal.io.description import Description
from jaxsal.io.films import film_writer
from jaxsal.io.images import IMAGE_SUFFIXES, Picture
from jaxsal.io.pages import data_uri, write_page
from jaxsal.io.resizing import even, fit_map, fit_within
from jaxsal.io.video import VIDEO_SUFFIXES

_VIDEO_FORMATS = {"npy": samples.SUFFIXES, "overlay": (".overlay.mp4",)}
_VIEWER_WIDTH, _VIDEO_SIDE = 4096, 1280


def predict(arguments: Namespace) -> int:
    return for_each(
        arguments,
        IMAGE_SUFFIXES + VIDEO_SUFFIXES,
        _outputs,
        lambda each: (_video if each.is_video else _image)(each),
    )


def _outputs(each: Input) -> list[str]:
    if each.is_video:
        return [suffix for kind in each.arguments.save for suffix in _VIDEO_FORMATS.get(kind, ())]
    return [FORMATS[kind] for kind in each.arguments.save]


def _image(each: Input) -> Description:
    require(not each.is_map, f"{each.path} is a map, not an image")
    (density, found, picture), save = each.image(), each.arguments.save
    assert picture
    if "npy" in save:
        each.write(FORMATS["npy"], pictures.write_array, density)
    if "png" in save:
        each.write(FORMATS["png"], pictures.write_map, density)
    if "overlay" in save:
        image = layouts.unpacked(picture.pixels, found, (density.shape[0], density.shape[1]))
        each.write(FORMATS["overlay"], pictures.write_picture, pictures.overlay(image, density))
    if "viewer" in save:
        require(found.projection == "sphere", f"{each.path} gets no viewer: it is {found}")
        _write_viewer(each, density, found, picture)
    return found


def _write_viewer(each: Input, density: np.ndarray, found: Description, picture: Picture) -> None:
    height, arguments = found.map_shape(_VIEWER_WIDTH)[1] // 2, each.arguments
    colours = pictures.heat(np.linspace(0, 1, 9))[:, :3]
    each.write(
        FORMATS["viewer"],
        write_page,
        "viewer.html",
        name=each.path.name,
        source=Path(arguments.map or arguments.model or DEFAULT_MODEL).name,
        target=arguments.target,
        colours=", ".join(f"#{bytes(colour).hex()}" for colour in colours),
        photo=data_uri(layouts.unpacked(picture.pixels, found, (height, 2 * height))),
        map=data_uri(pictures.heat(fit_map(density, (512, 1024), "sphere"))[..., :3]),
        views=describe_views(density, found, arguments.count, arguments.fov),
    )


def _video(each: Input) -> Description:
    require(_outputs(each), f"{each.path} is a video, which can be saved as npy and overlay")
    (video, found, moments), save = each.video(), each.arguments.save
    shape = even(fit_within(found.shape, _VIDEO_SIDE))
    with ExitStack() as files:
        if "npy" in save:
            add_sample = files.enter_context(samples.samples_writer(each.out, each.stem))
        if "overlay" in save:
            film = each.opened(".overlay.mp4", film_writer, video, shape, in_srgb=True)
            add_frame = files.enter_context(film).add_rgb
        for frame, density, is_sampled, is_cut in moments:
            if is_sampled and "npy" in save:
                add_sample(frame.time, density, is_cut)
            if "overlay" in save:
                if is_sampled:
                    tint = pictures.heat(layouts.packed_map(density, found, shape))
                if not frame.is_repeat:
                    add_frame(frame, pictures.tinted(frame.pixels(shape), tint))
    video.require_whole("what came before is written")
    return found
