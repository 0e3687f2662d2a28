"""Scores as a table, summary.json, scores.csv and report.html."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

import jaxsal
from jaxsal.evaluation.scoring import Scores, Shown
from jaxsal.evaluation.statistics import differences, estimates
from jaxsal.evaluation.typesetting import latex, p_value, printed
from jaxsal.io.outputs import Outputs, sweep
from jaxsal.io.pages import data_uri, write_page
from jaxsal.io.pictures import overlay
from jaxsal.io.tables import csv_writer, write_json

FILES = ("summary.json", "scores.csv", "report.html", "table.tex")
# Keys of summary.json, which no model may be named.
RESERVED = {
    *("mean", "intervals", "differences", "images", "skipped", "without_fixations", "version"),
    *("dropped_points", "lost_samples", "training_images_left_out", "training_images_scored"),
    *("model", "data", "split", "projection", "sigma", "protocol", "target", "composed"),
    *("centre_prior", "equator_prior", "observers", "validation_images_scored", "clips"),
}


class Evaluation:
    """What `evaluate` found. Printing it shows the tables, and `write(folder)` saves them.

    Attributes:
        summary: what summary.json holds. `summary["mean"]["cc"]` is the first model's mean CC.
        images: the names of the images that were scored.
        scores: `scores[row][metric]` has each of those images' score, or NaN.
    """

    def __init__(self, scores: Scores, about: Mapping[str, Any], usual: Path):
        self._scores, self._usual = scores, usual
        self.images, self.scores = scores.images, scores.values
        self._means, self._paired = table, paired = estimates(scores), differences(scores)
        self._columns = {name: scores.metrics[name] for name in table[scores.models[0]]}
        means = {row: {name: e.mean for name, e in found.items()} for row, found in table.items()}
        summary = {
            "mean": means[scores.models[0]],
            **means,
            "intervals": {o: {name: e[1:] for name, e in row.items()} for o, row in table.items()},
            "differences": {
                p: {name: e._asdict() for name, e in row.items()} for p, row in paired.items()
            },
            "images": len(scores.images),
            "skipped": scores.skipped,
            "without_fixations": scores.without_fixations,
            **about,
            "version": jaxsal.__version__,
        }
        self.summary: dict[str, Any] = json.loads(json.dumps(summary))

    def __str__(self) -> str:
        return printed(self._caption(), self._means, self._paired, self._columns)

    def kept_in(self, folder: Path, split: str) -> Self:
        """With another folder for `write` to default to, and another name for what was scored."""
        self._usual, self.summary["split"] = folder, split
        return self

    def write(self, folder: str | Path | None = None) -> Path:
        """Write summary.json, scores.csv, report.html and table.tex, by default under out/."""
        out, scores = Outputs(Path(folder or self._usual)), self._scores
        out.require_free(*FILES)
        sweep(out.folder)
        out.write("summary.json", write_json, self.summary)
        tex = latex(self._caption(), self._means, self._paired, self._columns, scores.models)
        out.write("table.tex", Path.write_text, tex, "utf-8", "replace")

        # One row an image: the final output's scores, then the others' as `<output>_<metric>`.
        prefixes = ["", *(f"{output}_" for output in list(self.scores)[1:])]
        blank = np.full(len(self.images), np.nan)
        cells = [row.get(name, blank) for row in self.scores.values() for name in self._columns]
        with out.file("scores.csv") as path, csv_writer(path) as write:
            write(["image", *(prefix + name for prefix in prefixes for name in self._columns)])
            for image, row in zip(self.images, np.transpose(cells).round(6), strict=True):
                write([image, *row])

        rest = [shown for shown in scores.worst if all(shown is not best for best in scores.best)]
        galleries = {"The best images": scores.best, "The worst images": rest}
        if self.summary["clips"]:
            galleries = {"The best moments": scores.best, "The worst moments": rest}
        elif len(scores.best) + len(rest) == len(self.images):
            galleries = {"All images, from best to worst,": scores.best + rest[::-1]}
        out.write(
            "report.html",
            write_page,
            "report.html",
            summary=self.summary,
            caption=self._caption(),
            p_value=p_value,
            columns=self._columns,
            tables={"Means": self._means, "Paired differences": self._paired},
            galleries={title: list(map(_figure, shown)) for title, shown in galleries.items()},
            model=scores.models[0],
        )
        return out.folder

    def _caption(self) -> str:
        about = self.summary
        kind = "clips" if about["clips"] else "images"
        sigmas, on_sphere = about["sigma"], about["projection"] == "sphere"
        few = ", ".join(f"{sigma:.3g}" for sigma in sigmas)
        shown = few if len(sigmas) < 5 else f"{sigmas[0]:.3g} to {sigmas[-1]:.3g}"
        notes = {
            f"{about['images']} {kind} of {about['data']} ({about['split']})": True,
            "composed spheres": about["composed"],
            f"{about['target']} maps": about["target"] and on_sphere,
            f"{about['protocol']} protocol": True,
            "on the sphere, weighted by area": on_sphere and about["protocol"] == "default",
            f"fixations blurred by {shown}{'°' if on_sphere else ' px'}": sigmas,
        }
        counts = {
            "more left out, which a model was trained on": about["training_images_left_out"],
            "of them are images that a model was trained on": about["training_images_scored"],
            "of them chose a model's epoch, so its scores here may be too high": about[
                "validation_images_scored"
            ],
            "without truth skipped": len(about["skipped"]),
            "without fixations": about["without_fixations"],
            "points outside their images dropped": about["dropped_points"],
            "lost samples at (0, 0) dropped": about["lost_samples"],
        }
        notes |= {f"{count} {what}": count for what, count in counts.items()}
        said = "; ".join(note for note, holds in notes.items() if holds)
        return f"{said}. Scored by jaxsal {about['version']}."


def _figure(shown: Shown) -> dict[str, object]:
    image = shown.example.pixels((shown.truth.shape[0], shown.truth.shape[1]))
    pictures = {
        "image": image,
        "truth": overlay(image, shown.truth),
        "prediction": overlay(image, shown.prediction),
    }
    return {
        "name": shown.example.name,
        "cc": shown.cc,
        "pictures": {k: data_uri(p) for k, p in pictures.items()},
    }
