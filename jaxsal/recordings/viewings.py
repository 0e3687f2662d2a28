"""An export's rows, sorted into viewings of fixations, with a count of what is dropped and why."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxsal.data.gaze import image_stem
from jaxsal.errors import require
from jaxsal.io.delimited import MISSING
from jaxsal.io.files import plain_name
from jaxsal.io.resizing import Shape
from jaxsal.recordings import placing
from jaxsal.recordings.columns import Column, Export
from jaxsal.recordings.events import detect_fixations
from jaxsal.recordings.options import Options

_MILLISECONDS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "μs": 1e-3, "µs": 1e-3, "ns": 1e-6}
_GOOD, _BAD = {"true", "valid", "yes"}, {"false", "invalid", "no"}
_CONFIDENCE = 0.6
# Raw samples come faster, in milliseconds, and lie closer, in degrees, than fixations do.
_LONGEST_INTERVAL, _LONGEST_STEP = 50, 1.5


class Viewing(NamedTuple):
    """One person's points on one image.

    Attributes:
        points: [n, 2], as the export has them: x and y, or yaw and pitch in degrees.
        times: [n, 2], each one's start and duration in milliseconds, or NaN.
        box: where the export says that the image stood, if it does.
    """

    stem: str
    observer: str
    points: np.ndarray
    times: np.ndarray
    box: np.ndarray | None
    is_spherical: bool


def read_viewings(
    export: Export, shapes: Mapping[str, Shape], options: Options, counts: Counter[str]
) -> Iterator[Viewing]:
    roles, rows = export.roles, len(export.lines)
    is_spherical = not roles.keys().isdisjoint({"yaw", "direction", "quaternion"})
    if is_spherical:
        points = placing.read_angles(export, options)
    else:
        require(options.units not in ("degrees", "radians"), "name angles as yaw and pitch")
        points = np.hstack([export.numbers("x"), export.numbers("y")])
    images, observers = _images(export, shapes), _observers(export)
    kept = _kept(export, points, images, shapes, options, counts, is_spherical)
    time, duration, index = (
        export.numbers(role)[:, 0] if role in roles else np.full(rows, np.nan)
        for role in ("time", "duration", "index")
    )
    boxes = export.numbers("place") if "place" in roles and not options.placement else None

    keys = images.codes.astype(np.int64) * len(observers.cells) + observers.codes
    order = np.flatnonzero(kept)[np.argsort(keys[kept], kind="stable")]
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []
    stems = [image_stem(images.cells[images.codes[group[0]]]) for group in groups]
    degrees = [
        _in_degrees(points[group], None if is_spherical else shapes[stem], options)
        for group, stem in zip(groups, stems, strict=True)
    ]
    intervals = _joined([np.diff(time[group]) for group in groups])
    scale = _time_scale(export, "time", intervals, options.time_unit, 0.4)
    time, duration = scale * time, duration * _time_scale(export, "duration", duration, "", 20)
    is_raw = not options.keep_samples and _are_samples(export, scale * intervals, degrees)
    if is_raw:
        rate = 1000 / _typical(scale * intervals)
        counts[f"samples at {rate:.0f} Hz, grouped into fixations"] += len(order)
    if "image" not in roles and len(shapes) > 1:
        counts["rows whose image was taken from their table's name"] += rows

    for group, stem, place in zip(groups, stems, degrees, strict=True):
        if is_raw:
            parts = [group[part] for part in _detected(time[group], place)]
            counts["dropped: samples between fixations"] += len(group) - sum(map(len, parts))
            spans = np.array([(time[p[0]], time[p[-1]] - time[p[0]]) for p in parts])
        else:
            parts = np.split(group, _starts(export, index[group], points[group]))
            counts["merged: further rows of one fixation"] += len(group) - len(parts)
            spans = np.array([(time[p[0]], duration[p[0]]) for p in parts])
        if parts:
            centres = np.array([_centre(points[part], is_spherical) for part in parts])
            box = None if boxes is None else boxes[[part[0] for part in parts]]
            observer = observers.cells[observers.codes[group[0]]]
            spans -= time[group[0]], 0
            yield Viewing(stem, observer, centres, spans, box, is_spherical)


def _are_samples(export: Export, intervals: np.ndarray, degrees: list[np.ndarray]) -> bool:
    is_parsed = not export.roles.keys().isdisjoint({"duration", "index", "event"})
    is_head = "quaternion" in export.roles and "direction" not in export.roles
    if is_parsed or is_head or _typical(intervals) >= _LONGEST_INTERVAL:
        return False
    steps = _joined([np.hypot(*np.diff(each, axis=0).T) for each in degrees])
    return bool(np.median(steps) < _LONGEST_STEP)


def _kept(
    export: Export,
    points: np.ndarray,
    images: Column,
    shapes: Mapping[str, Shape],
    options: Options,
    counts: Counter[str],
    is_spherical: bool,
) -> np.ndarray:
    def where(column: Column, holds: Callable[[str], bool]) -> np.ndarray:
        return np.array(list(map(holds, column.cells)), bool)[column.codes]

    others = [c for c in images.cells if image_stem(c) not in shapes and c.lower() not in MISSING]
    shown = ", ".join(others[:5]) + ", …" * (len(others) > 5)
    is_ours = where(images, lambda cell: image_stem(cell) in shapes)
    require(is_ours.any(), f"{export.path} names none of the images; it names {shown or 'nothing'}")
    reasons: dict[str, Any] = {
        "rows while no image was shown": where(images, lambda cell: cell.lower() in MISSING),
        f"rows on other stimuli ({shown})": ~is_ours,
    }
    if "event" in export.roles:
        is_other = where(export.column("event"), lambda cell: not cell.lower().startswith("fix"))
        require(
            not is_other.all(),
            f"{export.path}: no row's {export.column('event').name} is a fixation",
        )
        reasons["rows that are not fixations"] = is_other
    reasons["lost samples"] = lost = ~np.isfinite(points).all(1)
    if not is_spherical and options.origin != "centre":
        reasons["lost samples at (0, 0)"] = ~points.any(1)
    if "validity" in export.roles:
        valid = np.any([_is_valid(export, eye, options) for eye in export.roles["validity"][0]], 0)
        name = export.column("validity").name
        require(
            options.valid or export.maker.name or valid[~lost].mean() >= 0.5,
            f"{export.path}: {name} calls most points invalid; name its good values with --valid",
        )
        reasons["rows marked invalid"] = ~valid
    kept = np.ones(len(points), bool)
    for reason, dropped in reasons.items():
        counts[f"dropped: {reason}"] += int((kept & dropped).sum())
        kept &= ~dropped
    return kept


def _is_valid(export: Export, column: Column, options: Options) -> np.ndarray:
    """Words, 0 and 1, or a confidence. Other codes mean different things to different makers."""
    cells = [cell.lower() for cell in column.cells]
    if options.valid or set(cells) <= _GOOD | _BAD | MISSING:
        good = {value.lower() for value in options.valid} or _GOOD
        return np.array([cell in good for cell in cells])[column.codes]
    is_share = all(
        re.fullmatch(r"0?[.,]\d+|[01]([.,]0*)?|[\d.,]+e-\d+", c) or c in MISSING for c in cells
    )
    require(
        is_share,
        f"{export.path}: {column.name} holds {', '.join(sorted(column.cells)[:6])}; "
        "name its good values with --valid",
    )
    return export.parsed(column) >= _CONFIDENCE


def _images(export: Export, shapes: Mapping[str, Shape]) -> Column:
    """Without a column, the image is the one that the file is named after, or the only one."""
    if "image" in export.roles:
        return export.column("image")
    names = export.path.stem, export.path.absolute().parent.name
    found = next(filter(None, (_named_in(plain_name(name), shapes) for name in names)), [*shapes])
    require(
        len(found) == 1,
        f"{export.path} does not say which image was shown; name the column with "
        "--columns image=NAME, or put the image's name in the file's",
    )
    return Column("image", found, np.zeros(len(export.lines), int))


def _named_in(name: str, stems: Iterable[str]) -> list[str]:
    """As whole words. A bare number may as well be an observer's, unless it names a surface."""
    found = [
        stem
        for stem in stems
        if re.search(rf"(?<![^\W_]){re.escape(stem)}(?![^\W_])", name)
        if not stem.isdecimal() or name.endswith(f"surface_{stem}")
    ]
    return [stem for stem in found if not any(stem in other != stem for other in found)]


def _observers(export: Export) -> Column:
    """Without a column, a table is one person's, or the next one's wherever a count restarts."""
    if "observer" in export.roles:
        return export.column("observer")
    if "count" not in export.roles:
        return Column("observer", [str(export.path)], np.zeros(len(export.lines), int))
    counted = export.numbers("count")[:, 0]
    codes = np.cumsum(np.diff(counted, prepend=-np.inf) <= 0)
    return Column("observer", [f"{export.path} {n + 1}" for n in range(codes[-1] + 1)], codes)


def _time_scale(export: Export, role: str, spans: np.ndarray, unit: str, least: float) -> float:
    """Without a named unit, the one that makes the usual span from `least` to 1000 times that."""
    unit = unit or (export.unit(role) if role in export.roles else "")
    fitting = (s for s in (1e-6, 1e-3, 1.0) if s * _typical(spans) >= least)
    return _MILLISECONDS.get(unit) or next(fitting, 1e3)


def _in_degrees(points: np.ndarray, shape: Shape | None, options: Options) -> np.ndarray:
    """Positions whose differences are visual angles."""
    if shape:
        screen = options.screen or shape
        return placing.on_screen(points, screen, options) * options.degrees / max(screen)
    yaw, pitch = points.T
    across = np.diff(np.unwrap(yaw, period=360), prepend=yaw[0])
    return np.column_stack([np.cumsum(across * np.cos(np.radians(pitch))), pitch])


def _detected(times: np.ndarray, degrees: np.ndarray) -> Iterator[np.ndarray]:
    """A clock that goes back marks another showing of the image."""
    known = np.flatnonzero(np.isfinite(times))
    for run in np.split(known, np.flatnonzero(np.diff(times[known]) < -_LONGEST_INTERVAL) + 1):
        if len(run := run[np.argsort(times[run], kind="stable")]):
            yield from (run[part] for part in detect_fixations(times[run], degrees[run]))


def _starts(export: Export, index: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where a new fixation starts, in an export that may repeat each one over many rows."""
    if "index" in export.roles:
        return np.flatnonzero(np.diff(index)) + 1
    is_new = np.diff(points, axis=0).any(1) | ("event" not in export.roles)
    return np.flatnonzero(is_new) + 1


def _centre(points: np.ndarray, is_spherical: bool) -> np.ndarray:
    if len(points) == 1:
        return points[0]
    return np.median(np.unwrap(points, period=360, axis=0) if is_spherical else points, axis=0)


def _typical(values: np.ndarray) -> float:
    positive = values[values > 0]
    return float(np.median(positive)) if len(positive) else np.inf


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0), *parts])
