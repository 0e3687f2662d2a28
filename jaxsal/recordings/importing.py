"""`jaxsal import-gaze`."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from jaxsal.choices import FLIPS, ORIGINS
from jaxsal.data.example import Example
from jaxsal.data.folder import USUAL_DEGREES
from jaxsal.data.gaze import require_pixels
from jaxsal.errors import require
from jaxsal.evaluation.alignment import TURNS, better_reading, is_inside
from jaxsal.io.describing import Asked, described
from jaxsal.io.files import by_stem, files_in
from jaxsal.io.fixations import SIGMA
from jaxsal.io.images import IMAGE_SUFFIXES, Picture
from jaxsal.io.outputs import Outputs, sweep
from jaxsal.io.pictures import write_picture
from jaxsal.io.resizing import Shape
from jaxsal.io.tables import csv_writer, write_json
from jaxsal.recordings import placing
from jaxsal.recordings.columns import Export, parse_roles, read_export
from jaxsal.recordings.options import Options
from jaxsal.recordings.sheet import contact_sheet
from jaxsal.recordings.viewings import Viewing, read_viewings

TABLE, SHEET, SUMMARY = "fixations.csv", "contact-sheet.jpg", "import.json"

# Each image's viewings, and the options of the tables that they are from.
Seen = dict[str, list[tuple[Viewing, Options]]]


def import_gaze(
    tables: Sequence[Path],
    images: Path,
    out: Path,
    columns: str,
    given: Mapping[str, Any],
    *,
    check_alignment: bool,
) -> dict[str, Any]:
    """Write a folder data set, and return its summary. `given` has the named `Options`."""
    files, named = by_stem(files_in(images, IMAGE_SUFFIXES)), parse_roles(columns)
    require(files, f"{images} holds no images")
    shapes = {stem: Picture(path).tagged.shape for stem, path in files.items()}
    seen: Seen = defaultdict(list)
    counts, kinds = Counter[str](), Counter[str]()
    for path in {path.resolve(): path for path in tables}.values():
        export = read_export(path, named, files)
        options = _options(export, given)
        counts["rows read"] += len(export.lines)
        kinds[export.maker.name or "named columns"] += 1
        for viewing in read_viewings(export, shapes, options, counts):
            seen[viewing.stem].append((viewing, options))
    require(seen, f"no fixation is left: {_listed(counts)}")
    spherical = {viewing.is_spherical for each in seen.values() for viewing, _ in each}
    require(len(spherical) == 1, "some tables hold angles, and others x and y")
    is_spherical = spherical.pop()

    def read(**changes: Any) -> Callable[[Example], np.ndarray]:
        return lambda example: np.vstack(
            [_placed(v, shapes[v.stem], replace(o, **changes)) for v, o in seen[example.name]]
        )

    examples = [_example(stem, files[stem], is_spherical) for stem in sorted(seen)]
    copies = {
        f"images/{e.image.name}": e.image
        for e in examples
        if (out / "images").resolve() != images.resolve()
    }
    outputs = Outputs(out)
    outputs.require_free(TABLE, SHEET, SUMMARY, *copies)
    if not is_spherical:
        _require_units(seen, shapes, tables)
    sweep(out)
    others = _other_readings(seen[examples[0].name][0][1], is_spherical)
    readings = {flags: read(**changes) for flags, changes in others.items()}
    better = better_reading(examples, read(), readings) if check_alignment else None
    inside = sum(is_inside(read()(example)).sum() for example in examples)
    total = sum(len(viewing.points) for each in seen.values() for viewing, _ in each)
    # A failed import shows its sheet too, unless that would replace a finished one's.
    if (not better and 2 * inside >= total) or not (out / TABLE).exists():
        outputs.write(SHEET, write_picture, contact_sheet(examples, read()))
    require(
        not better,
        f"the points fit the images clearly better with {better}; "
        "if they are right as they are, pass --no-alignment-check",
    )
    require(
        2 * inside >= total,
        "most points lie outside their images; see --screen, --placement, --units and --origin",
    )
    counts["dropped: fixations outside their image"] = int(total - inside)
    for name, path in copies.items():
        outputs.write(name, lambda target, source: shutil.copyfile(source, target), path)
    outputs.write(TABLE, _write_table, seen, files, shapes)
    summary = {
        "tables": dict(kinds),
        "fixations": int(inside),
        "images": len(examples),
        "observers": len({viewing.observer for each in seen.values() for viewing, _ in each}),
        "counts": {what: count for what, count in counts.items() if count},
        "images_without_gaze": [files[stem].name for stem in files if stem not in seen],
    }
    outputs.write(SUMMARY, write_json, summary)
    return summary


def _options(export: Export, given: Mapping[str, Any]) -> Options:
    own: Any = export.maker.options
    options, lies_on = Options(**{**own, **given}), export.maker.lies_on
    require(
        options.screen or not isinstance(options.placement, str) or not options.placement,
        f"--placement {options.placement} needs --screen",
    )
    require(
        options.screen or options.placement or "place" in export.roles or lies_on != "screen",
        f"{export.path} has points on a screen; give its size, as in --screen 1920x1080",
    )
    is_plain = options.origin == "top-left" and options.units in ("", "pixels")
    require(
        options.screen or is_plain or not (options.placement or "place" in export.roles),
        "with a place on the screen, --origin and --units need --screen",
    )
    return replace(options, screen=None, placement="") if lies_on == "image" else options


def _example(stem: str, path: Path, is_spherical: bool) -> Example:
    picture = Picture(path)
    if not is_spherical:
        return Example(stem, "flat", path, picture.tagged.shape)
    is_tagged = picture.tagged.layout not in (None, "flat")
    found = described(picture, Asked("auto" if is_tagged else "sphere"))
    # The angles are of the panorama as it is stored, and not as it would be levelled.
    return Example(stem, "sphere", path, found.map_shape(), stored=replace(found, pose=(0, 0, 0)))


def _placed(viewing: Viewing, shape: Shape, options: Options) -> np.ndarray:
    """As fractions of the image."""
    if viewing.is_spherical:
        return placing.on_sphere(viewing.points, options)
    box = _box(viewing, shape, options)
    points = placing.on_screen(viewing.points, options.screen or shape, options)
    return np.nan_to_num((points - box[..., :2]) / box[..., 2:], nan=-1)


def _box(viewing: Viewing, shape: Shape, options: Options) -> np.ndarray:
    return placing.image_box(shape, options) if viewing.box is None else viewing.box


def _other_readings(now: Options, is_spherical: bool) -> dict[str, dict[str, Any]]:
    if is_spherical:
        return {
            f"--flip {flip} --turn {(now.turn + turn) % 360:g}": {
                "flip": flip,
                "turn": now.turn + turn,
            }
            for flip, turn in product(FLIPS, TURNS)
        }
    swaps = {now.swap: "", not now.swap: " and without --swap-axes" if now.swap else " --swap-axes"}
    return {
        f"--origin {origin}{words}": {"origin": origin, "swap": swap}
        for (swap, words), origin in product(swaps.items(), (*ORIGINS, "centre"))
    }


def _require_units(seen: Seen, shapes: Mapping[str, Shape], tables: Sequence[Path]) -> None:
    pairs = [
        (viewing.points[:, :: -1 if o.swap else 1], (o.screen or shapes[viewing.stem])[::-1])
        for each in seen.values()
        for viewing, o in each
        if o.units in ("", "pixels") and o.origin != "centre" and viewing.box is None
        if isinstance(o.placement, str)
    ]
    if pairs:
        points = np.vstack([points for points, _ in pairs])
        sizes = np.vstack([np.tile(size, (len(points), 1)) for points, size in pairs])
        remedies = (
            "pass --units fraction",
            "pass --units percent",
            "give the screen's size as --screen",
        )
        require_pixels(tables[0], points, sizes, remedies)


def _write_table(
    path: Path, seen: Seen, files: Mapping[str, Path], shapes: Mapping[str, Shape]
) -> None:
    is_spherical = next(iter(seen.values()))[0][0].is_spherical
    axes = ["longitude", "latitude"] if is_spherical else ["x", "y", "image_width", "image_height"]
    with csv_writer(path) as write:
        write(["image", "observer", *axes, "start_ms", "duration_ms", SIGMA])
        for stem, viewings in sorted(seen.items()):
            name, size = files[stem].name, shapes[stem][::-1]
            # A spreadsheet would take some first letters for a formula's.
            name = name if name[0].isalnum() else f"./{name}"
            sigma = USUAL_DEGREES if is_spherical else _degree(*viewings[0], shapes[stem])
            for viewing, options in viewings:
                fractions = _placed(viewing, shapes[stem], options)
                inside = is_inside(fractions)
                for point, times in zip(fractions[inside], viewing.times[inside], strict=True):
                    place = (point - 0.5) * (360, -180) if is_spherical else [*point * size, *size]
                    # Rounded down, so that a point on the last pixel stays inside.
                    place = np.floor(np.multiply(place, 1000) + 1e-6) / 1000
                    write([name, viewing.observer, *place, *times.round(1), sigma])


def _degree(viewing: Viewing, options: Options, shape: Shape) -> float:
    """One degree of visual angle, in pixels of the image."""
    width = np.nanmedian(_box(viewing, shape, options)[..., 2])
    across = max(options.screen) / width * shape[1] if options.screen else max(shape)
    return round(float(across / options.degrees), 2)


def _listed(counts: Mapping[str, int]) -> str:
    return "; ".join(f"{count} {what}" for what, count in counts.items() if count)
