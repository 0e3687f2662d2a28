"""`jaxsal views`."""

import math
from argparse import Namespace
from typing import Any

import numpy as np

from jaxsal import sphere, viewport
from jaxsal.cli.inputs import Input, for_each, outcome
from jaxsal.data.example import fit_map
from jaxsal.errors import require
from jaxsal.inference.framing import Framing
from jaxsal.io.images import IMAGE_SUFFIXES
from jaxsal.io.panoramas import read_panorama
from jaxsal.io.pictures import write_picture
from jaxsal.io.tables import write_json

_THUMBNAIL, _SOURCE = 640, (1280, 2560)


def run(arguments: Namespace) -> int:
    return for_each(arguments, IMAGE_SUFFIXES, _outputs, _views)


def describe_views(
    density: np.ndarray, framing: Framing, count: int, fov: tuple[float, float]
) -> list[dict[str, Any]]:
    # At one size, so that it is compiled once.
    views = viewport.best_views(fit_map(density, (360, 720), "sphere"), count, fov=fov)
    world = viewport.to_world(views.yaw, views.pitch, framing.placement.pose)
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
        for yaw, pitch, share, heading, true_pitch in np.transpose([*views, *world]).tolist()
    ]


def _outputs(each: Input) -> list[str]:
    thumbnails = (f".view{number + 1}.jpg" for number in range(each.arguments.count))
    return [".views.json", *(() if each.is_map else thumbnails)]


def _views(each: Input) -> str:
    require(not each.is_video, f"{each.path} is a video; views takes images and maps")
    (density, framing), fov = each.density(), each.arguments.fov
    views = describe_views(density, framing, each.arguments.count, fov)
    listing, *thumbnails = _outputs(each)
    if thumbnails:
        source = read_panorama(each.path, _SOURCE)
        across, up = (math.tan(math.radians(angle / 2)) for angle in fov)
        height, width = (
            max(round(_THUMBNAIL * side / max(across, up)), 1) for side in (up, across)
        )
        for view, suffix in zip(views, thumbnails, strict=True):
            angles = {"yaw": view["yaw"], "pitch": view["pitch"]}
            picture = sphere.erp_to_view(source, (height, width), fov=fov, **angles)
            write_picture(each.output(suffix), np.asarray(picture))
            view["thumbnail"] = each.output(suffix).name
    write_json(each.output(listing), views)
    return outcome(each, framing, _outputs(each))
