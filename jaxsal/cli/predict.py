"""`jaxsal predict`."""

from argparse import Namespace
from contextlib import ExitStack

import numpy as np

from jaxsal.cli.arguments import FORMATS
from jaxsal.cli.inputs import Input, for_each, outcome
from jaxsal.cli.views import describe_views
from jaxsal.data.example import fit_map
from jaxsal.errors import require
from jaxsal.inference.framing import Framing
from jaxsal.io.images import IMAGE_SUFFIXES, fit_within, read_image
from jaxsal.io.pages import data_uri, write_page
from jaxsal.io.panoramas import read_panorama
from jaxsal.io.pictures import (
    heat,
    overlay,
    stack_writer,
    tinted,
    write_array,
    write_map,
    write_picture,
)
from jaxsal.io.tables import csv_writer
from jaxsal.io.video import VIDEO_SUFFIXES, video_writer

_VIDEO_FORMATS = {"npy": (".npy", ".samples.csv"), "overlay": (".overlay.mp4",)}
_VIEWER_WIDTH, _VIDEO_SIDE = 4096, 1280


def run(arguments: Namespace) -> int:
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


def _image(each: Input) -> str:
    require(not each.is_map, f"{each.path} is a map, not an image")
    (density, framing), save = each.density(), each.arguments.save
    on_sphere = framing.projection == "sphere"
    if "npy" in save:
        write_array(each.output(FORMATS["npy"]), density)
    if "png" in save:
        write_map(each.output(FORMATS["png"]), density)
    if "overlay" in save:
        image = (read_panorama if on_sphere else read_image)(each.path, framing.shape)
        write_picture(each.output(FORMATS["overlay"]), overlay(image, density))
    if "viewer" in save:
        require(on_sphere, f"{each.path} gets no viewer: it is flat ({framing.reason})")
        _write_viewer(each, density, framing)
    return outcome(each, framing, _outputs(each))


def _write_viewer(each: Input, density: np.ndarray, framing: Framing) -> None:
    width = min(framing.whole_width, _VIEWER_WIDTH)
    write_page(
        each.output(FORMATS["viewer"]),
        "viewer.html",
        name=each.path.name,
        photo=data_uri(read_panorama(each.path, (width // 2, width))),
        map=data_uri(heat(fit_map(density, (512, 1024), "sphere"))[..., :3]),
        views=describe_views(density, framing, each.arguments.count, each.arguments.fov),
    )


def _video(each: Input) -> str:
    require(_outputs(each), f"{each.path} is a video, which can be saved as npy and overlay")
    (video, framing, moments), save = each.video(), each.arguments.save
    height, width = (side + side % 2 for side in fit_within(video.shape, _VIDEO_SIDE))
    with ExitStack() as files:
        if "npy" in save:
            add_map = files.enter_context(stack_writer(each.output(".npy")))
            add_row = files.enter_context(csv_writer(each.output(".samples.csv")))
            add_row(["seconds", "cut"])
        if "overlay" in save:
            add_frame = files.enter_context(
                video_writer(each.output(".overlay.mp4"), (height, width), video.rate)
            )
        for frame, density, is_sampled, is_cut in moments:
            if is_sampled and "npy" in save:
                add_map(density)
                add_row([round(frame.time, 4), is_cut])
            if "overlay" in save:
                if is_sampled:
                    tint = heat(fit_map(density, (height, width), framing.projection))
                add_frame(frame.time, tinted(frame.pixels((height, width)), tint))
    video.require_whole("what came before is written")
    return outcome(each, framing, _outputs(each))
