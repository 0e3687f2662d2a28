"""`jaxsal views`."""

import math
from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np

from jaxsal import sphere, viewport
from jaxsal.cli.inputs import Input, for_each
from jaxsal.inference.views import view_path
from jaxsal.io import layouts
from jaxsal.io.description import Description
from jaxsal.io.films import film_writer
from jaxsal.io.images import IMAGE_SUFFIXES
from jaxsal.io.pictures import write_picture
from jaxsal.io.resizing import Shape, even, fit_map
from jaxsal.io.tables import csv_writer, write_json
from jaxsal.io.video import VIDEO_SUFFIXES

_THUMBNAIL, _SOURCE = 640, (1280, 2560)
_FILM_FOV, _FILM_SIDE = (90.0, 2 * math.degrees(math.atan(9 / 16))), 1920


def views(arguments: Namespace) -> int:
    return for_each(
        arguments,
        IMAGE_SUFFIXES + VIDEO_SUFFIXES,
        _outputs,
        lambda each: (_film if each.is_video else _views)(each),
        "sphere",
    )


def describe_views(
    density: np.ndarray, found: Description, count: int, fov: tuple[float, float]
) -> list[dict[str, Any]]:
    # At one size, so that it is compiled once.
    best = viewport.best_views(fit_map(density, (360, 720), "sphere"), count, fov=fov)
    world = viewport.to_world(best.yaw, best.pitch, found.pose)
    return [
        {
            "yaw": round(yaw, 2),
            "pitch": round(pitch, 2),
            "share": round(share, 6),
            "fov": fov,
            "gpano": {
                "InitialViewHeadingDegrees": round(heading) % 360,
                "InitialViewPitchDegrees": round(true_pitch),
                "InitialViewRollDegrees": 0,
                "InitialHorizontalFOVDegrees": fov[0],
            },
        }
        for yaw, pitch, share, heading, true_pitch in np.transpose([*best, *world]).tolist()
    ]


def _outputs(each: Input) -> list[str]:
    if each.is_video:
        return [".view.mp4", ".path.csv"]
    thumbnails = (f".view{number + 1}.jpg" for number in range(each.arguments.count))
    return [".views.json", *(() if each.is_map else thumbnails)]


def _views(each: Input) -> Description:
    (density, found, picture), fov = each.image(), each.arguments.fov or (90.0, 90.0)
    best = describe_views(density, found, each.arguments.count, fov)
    listing, *thumbnails = _outputs(each)
    if picture:
        source = layouts.unpacked(picture.pixels, found, _SOURCE)
        for view, suffix in zip(best, thumbnails, strict=True):
            angles = {"yaw": view["yaw"], "pitch": view["pitch"]}
            seen = sphere.erp_to_view(source, _view_shape(fov, _THUMBNAIL), fov=fov, **angles)
            each.write(suffix, write_picture, np.asarray(seen))
            view["thumbnail"] = each.stem + suffix
    each.write(listing, write_json, best)
    return found


def _film(each: Input) -> Description:
    (video, found, moments), fov = each.video(), each.arguments.fov or _FILM_FOV
    path = view_path(moments, fov)
    # About as sharp in its middle as the source is, in a multiple of 32 so that 16:9 is exact.
    half = math.tan(math.radians(max(fov) / 2)) / math.pi
    source = found.map_shape(2 * round(_FILM_SIDE / half / 2))
    shape = even(_view_shape(fov, 32 * max(round(source[1] * half / 32), 1)))
    with (
        each.opened(".path.csv", csv_writer) as add_row,
        each.opened(".view.mp4", film_writer, video, shape) as film,
    ):
        add_row(["seconds", "yaw", "pitch"])
        for frame, (yaw, pitch) in zip(each.frames_again(video), path, strict=True):
            read = partial(frame.rgb, bits=8 if film.format == "yuv420p" else 16)
            camera = layouts.level_camera(found, yaw, pitch)
            whole = layouts.unpacked(read, found, source)
            seen = sphere.erp_to_view(whole, shape, fov=fov, rotation=camera, antialias=False)
            film.add_rgb(frame, np.asarray(seen))
            add_row(np.round([frame.time, yaw, pitch], 4))
    video.require_whole("what came before is written")
    return found


def _view_shape(fov: tuple[float, float], side: int) -> Shape:
    across, up = (math.tan(math.radians(angle / 2)) for angle in fov)
    height, width = (max(round(side * half / max(across, up)), 1) for half in (up, across))
    return height, width
