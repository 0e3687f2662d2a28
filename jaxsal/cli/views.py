"""`jaxsal views`."""

import math
from argparse import Namespace
from typing import Any

import numpy as np

from jaxsal import sphere, viewport
from jaxsal.cli.inputs import Input, for_each
from jaxsal.errors import require
from jaxsal.io import layouts
from jaxsal.io.description import Description
from jaxsal.io.images import IMAGE_SUFFIXES
from jaxsal.io.pictures import write_picture
from jaxsal.io.resizing import fit_map
from jaxsal.io.tables import write_json

_THUMBNAIL, _SOURCE = 640, (1280, 2560)


def views(arguments: Namespace) -> int:
    return for_each(arguments, IMAGE_SUFFIXES, _outputs, _views, "sphere")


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
    thumbnails = (f".view{number + 1}.jpg" for number in range(each.arguments.count))
    return [".views.json", *(() if each.is_map else thumbnails)]


def _views(each: Input) -> Description:
    require(not each.is_video, f"{each.path} is a video; views takes images and maps")
    (density, found, picture), fov = each.image(), each.arguments.fov
    best = describe_views(density, found, each.arguments.count, fov)
    listing, *thumbnails = _outputs(each)
    if picture:
        source = layouts.unpacked(picture.pixels, found, _SOURCE)
        across, up = (math.tan(math.radians(angle / 2)) for angle in fov)
        height, width = (
            max(round(_THUMBNAIL * side / max(across, up)), 1) for side in (up, across)
        )
        for view, suffix in zip(best, thumbnails, strict=True):
            angles = {"yaw": view["yaw"], "pitch": view["pitch"]}
            seen = sphere.erp_to_view(source, (height, width), fov=fov, **angles)
            each.write(suffix, write_picture, np.asarray(seen))
            view["thumbnail"] = each.stem + suffix
    each.write(listing, write_json, best)
    return found
