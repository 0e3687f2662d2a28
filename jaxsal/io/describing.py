"""Deciding what an input is: by what the user says, then by metadata, and then by content."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, get_args

import numpy as np
from PIL import Image

from jaxsal.choices import NamedProjection, NamedStereo, Projection
from jaxsal.errors import InputError, require
from jaxsal.io import content
from jaxsal.io.description import EYES, HALF_SPHERE, Coverage, Description, Stereo
from jaxsal.io.resizing import Shape, has_aspect

# Log odds past which content decides. A shape that panoramas seldom have needs more.
SURE, _VERY_SURE = 2.0, 5.0
_PAIRS: tuple[Stereo, ...] = ("top-bottom", "left-right")


@dataclass(frozen=True)
class Asked:
    """What the user named.

    Attributes:
        expects: what the job needs. Anything else is refused.
        leans: what an unclear case is, if not what the job needs.
        flag: what comes before an option's name in a message.
    """

    projection: NamedProjection = "auto"
    stereo: NamedStereo = "auto"
    expects: Projection | None = None
    leans: Projection | None = None
    flag: str = "--"

    def __post_init__(self) -> None:
        for name, kind in (("projection", NamedProjection), ("stereo", NamedStereo)):
            value, known = getattr(self, name), get_args(kind)
            require(value in known, f"{name} is one of {', '.join(known)}, not {value!r}")


class Evidence:
    """What the pixels say, from one image, or from some frames of a film or images of a set.

    Nothing is read until it is asked for.
    """

    def __init__(self, samples: Callable[[], Iterable[Image.Image]]):
        self._samples = cache(lambda: list(samples()))
        self._odds: dict[Stereo, list[float]] = {}
        self._pairs: dict[Stereo, bool] = {}

    def is_sphere(self, stereo: Stereo, sure: float = SURE) -> bool | None:
        """Of the first eye; None where the samples are unsure, or disagree."""
        if stereo not in self._odds:
            self._odds[stereo] = [content.sphere_odds(_eye(s, stereo, 0)) for s in self._samples()]
        odds = np.array(self._odds[stereo])
        spheres, flats = np.sum(odds >= sure), np.sum(odds <= -SURE)
        return True if spheres > 2 * flats else False if flats > 2 * spheres else None

    def is_pair(self, stereo: Stereo) -> bool:
        if stereo not in self._pairs:
            pairs = (
                [_eye(s, stereo, eye, content.EYE_SHAPE) for eye in (0, 1)] for s in self._samples()
            )
            votes = [content.eyes_match(*pair) for pair in pairs]
            self._pairs[stereo] = 2 * sum(votes) > len(votes)
        return self._pairs[stereo]


def described(source: Any, asked: Asked) -> Description:
    """What a `Picture` or a `Video` is."""
    return describe(source.tagged, Evidence(source.samples), asked, source.name)


def describe(tagged: Description, evidence: Evidence, asked: Asked, name: object) -> Description:
    """Complete `tagged`, or raise an error that names the option which would."""
    found = _as_asked(tagged, asked)
    height, width = found.shape
    size, flag = f"{width}×{height}", asked.flag
    try:
        if found.layout is None:
            found = _by_content(found, evidence, asked)
        elif found.stereo is None:
            found = _with_stereo(found, evidence)
        require(not found.doubt, f"{found.doubt}; say what it is with {flag}projection")
    except InputError as error:
        raise InputError(f"{name} is {size}, and {error}") from None
    if found.layout in ("cubemap", "eac"):
        require(
            not any(has_aspect(found.eye_shape, ratio) for ratio in (6, 1 / 6, 4 / 3))
            and min(found.eye_shape) > 6 * found.padding + 8,
            f"{name} is {size}; only cubemaps of three faces by two are read",
        )
    if asked.expects not in (None, found.projection):
        needed = "360° panoramas" if asked.expects == "sphere" else "flat images"
        raise InputError(
            f"{name} is {found}, and this takes {needed}; "
            f"if it is one, use {flag}projection {asked.expects}"
        )
    return found


def _as_asked(tagged: Description, asked: Asked) -> Description:
    found, named = tagged, asked.projection
    if named == "flat" and tagged.layout != "flat":
        stereo = None if tagged.layout or tagged.doubt else tagged.stereo
        found = replace(tagged, layout="flat", stereo=stereo, coverage=Coverage(), doubt="")
    elif named == "vr180":
        found = replace(tagged, layout="sphere", coverage=HALF_SPHERE, doubt="")
        # Tags that called it one whole sphere were wrong, and so say nothing of its eyes.
        found = replace(found, stereo=None) if tagged.stereo == "mono" else found
    elif named != "auto":
        coverage = tagged.coverage if named == tagged.layout else Coverage()
        found = replace(tagged, layout=named, coverage=coverage, doubt="")
    found = found if named == "auto" else replace(found, reason="as asked")
    if asked.stereo == "auto":
        return found
    if asked.stereo != "mono" and tagged.stereo is None:
        found = _both_eyes_whole(found)
    return replace(found, stereo=asked.stereo)


def _both_eyes_whole(found: Description) -> Description:
    """Two eyes explain GPano metadata that does not fit the frame, or that made a band of it."""
    is_band = found.coverage.width == 1
    return replace(found, coverage=Coverage() if is_band else found.coverage, doubt="")


def _with_stereo(found: Description, evidence: Evidence) -> Description:
    if found.layout == "flat":
        return replace(found, stereo="mono")
    if stereo := next((stereo for stereo in _PAIRS if evidence.is_pair(stereo)), None):
        return replace(_both_eyes_whole(found), stereo=stereo)
    is_wide_half = found.coverage == HALF_SPHERE and found.shape[1] > 1.5 * found.shape[0]
    return replace(found, stereo="left-right" if is_wide_half else "mono")


def _by_content(found: Description, evidence: Evidence, asked: Asked) -> Description:
    """Only the shapes that panoramas come in are looked at."""
    sphere = replace(found, layout="sphere", reason="no metadata; looks equirectangular")
    flat = replace(found, layout="flat", reason="no metadata; does not look equirectangular")
    choice = f"{asked.flag}projection flat or {asked.flag}projection sphere"
    usual = has_aspect(found.eye_shape, 2)
    if found.stereo is None:
        shapes = {"top-bottom": (1, 16 / 9, 2), "left-right": (2, 4)}
        for stereo in _PAIRS:
            if any(has_aspect(found.shape, r) for r in shapes[stereo]) and evidence.is_pair(stereo):
                if evidence.is_sphere(stereo):
                    return replace(sphere, stereo=stereo)
                require(
                    not usual or "flat" in (asked.expects, asked.leans),
                    f"its halves look like two eyes: use {asked.flag}projection vr180, or "
                    f"{choice} with {asked.flag}stereo {stereo} or mono",
                )
    stereo = found.stereo or "mono"
    if usual or stereo != "mono":
        verdict = evidence.is_sphere(stereo)
        require(
            verdict or asked.expects == "flat" or not has_aspect(found.eye_shape, 1),
            f"its square eyes may be half spheres; use {asked.flag}projection vr180 or flat",
        )
        verdict = False if verdict is None and not usual else verdict
        if verdict is None and (leaning := asked.expects or asked.leans):
            return replace(found, layout=leaning, stereo=stereo, reason="as this job needs")
        require(verdict is not None, f"nothing tells whether it is flat or 360°; use {choice}")
        return replace(sphere if verdict else flat, stereo=stereo)
    if has_aspect(found.shape, 16 / 9) and "flat" not in (asked.expects, asked.leans):
        is_sphere = evidence.is_sphere(stereo, _VERY_SURE)
        require(not is_sphere, f"it looks like a stretched 360° panorama; use {choice}")
    return replace(flat, stereo=stereo, reason="no metadata, and not 2:1")


def _eye(image: Image.Image, stereo: Stereo, eye: int, shape: Shape = content.SHAPE) -> np.ndarray:
    rows, columns = EYES[stereo]
    height, width = image.height / rows, image.width / columns
    top, left = eye * height * (rows - 1), eye * width * (columns - 1)
    return content.grey_thumbnail(image, (left, top, left + width, top + height), shape)
