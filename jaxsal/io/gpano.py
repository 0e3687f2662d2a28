"""Photo Sphere (GPano) metadata."""

import math
import re
from dataclasses import replace

from jaxsal.io.description import Coverage, Description

# XMP may write a property as an attribute or as an element.
_PROPERTY = re.compile(r"""[<\s]GPano:(\w+)\s*(?:=\s*["']|>)\s*([^"'<]*)""")
_SIZES = ("CroppedAreaImageWidth", "CroppedAreaImageHeight", "FullPanoWidth", "FullPanoHeight")
_NUMBERS = (
    *(f"{name}Pixels" for name in (*_SIZES, "CroppedAreaLeft", "CroppedAreaTop")),
    *(f"Pose{name}Degrees" for name in ("Heading", "Pitch", "Roll")),
)


def with_gpano(plain: Description, xmp: bytes | str) -> Description:
    """Add what the metadata says. A heading alone, as any phone may write, claims no sphere."""
    text = xmp.decode("latin-1") if isinstance(xmp, bytes) else str(xmp)
    found = {key: value.strip().lower() for key, value in _PROPERTY.findall(text) if value.strip()}
    kind, reason = found.get("ProjectionType"), "GPano metadata"
    if kind != "equirectangular" and (kind or found.get("UsePanoramaViewer") == "false"):
        return replace(plain, layout="flat", reason=reason)
    numbers = [_number(found.get(name)) for name in _NUMBERS]
    heading, pitch, roll = (x if x and math.isfinite(x) else 0 for x in numbers[6:])
    plain = replace(plain, pose=(heading, pitch, roll))
    if not (kind or "FullPanoWidthPixels" in found):
        return plain
    claimed = replace(plain, layout="sphere", reason=reason)
    for name, value in zip(_NUMBERS, numbers, strict=True):
        if value is not None and not math.isfinite(value):
            return replace(claimed, doubt=f"its GPano:{name} is not a number")
    coverage, is_sure = _coverage(plain.shape[0], plain.shape[1], *numbers[:6])
    if coverage is None:
        return replace(claimed, doubt="its GPano metadata does not place it on the sphere")
    return replace(claimed, coverage=coverage, stereo="mono" if is_sure else None)


def _coverage(rows: int, columns: int, *tags: float | None) -> tuple[Coverage | None, bool]:
    """Where the tags put the image, and whether they leave no room for a second eye."""
    width, height, full_width, full_height, left, top = tags
    full_width = full_width or width or columns
    full_height = full_height or full_width / 2
    if not (width or height or left or top):  # It may have been resized since.
        if math.isclose(columns / rows, full_width / full_height, rel_tol=0.02):
            width, height = full_width, full_height
        elif top is None:
            return None, False
    width = width or (height or rows) * columns / rows
    height = height or width * rows / columns
    # Some programs give a band's own height as that of the whole.
    is_band = height == full_height and full_width > 2.04 * full_height
    if is_band:
        full_height, top = full_width / 2, (full_width / 2 - height) / 2
    is_whole_height = height > 0.99 * full_height
    fits = (
        0 < width <= 1.01 * full_width
        and 0 <= (top or 0) < (top or 0) + height <= 1.01 * full_height
        and math.isclose(width / height, columns / rows, rel_tol=0.02)
        and math.isclose(full_width, 2 * full_height, rel_tol=0.02)
        and (top is not None or is_whole_height)
    )
    if not fits:
        return None, False
    # An error of a pixel or two does not make a panorama a part of one.
    across, down = (1 if x > 0.995 else x for x in (width / full_width, height / full_height))
    start = (left or 0) / full_width * (across < 1), (top or 0) / full_height * (down < 1)
    return Coverage(*start, across, down), not is_band


def _number(text: str | None) -> float | None:
    try:
        return None if text is None else float(text.replace(",", "."))
    except ValueError:
        return math.nan
