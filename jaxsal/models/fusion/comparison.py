"""Tables II and III of Djemai et al. (2020), with measured figures beside the published ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jaxsal.data.splits import find_sets
from jaxsal.errors import require
from jaxsal.evaluation import evaluate
from jaxsal.inference.opening import open_model
from jaxsal.io.files import find
from jaxsal.io.outputs import Outputs
from jaxsal.io.tables import markdown, write_json
from jaxsal.models.fusion.recipe import FusionRun
from jaxsal.training.config import read_config
from jaxsal.training.loop import train
from jaxsal.training.task import Run

# KLD / CC on the 25 test images of Salient360! 2017, with the fusion CNN and with the average.
_PUBLISHED = {
    "msi_net": ("0.71 / 0.74", "1.01 / 0.72"),
    "uhm": ("0.47 / 0.74", "0.51 / 0.72"),
    "bms": ("0.99 / 0.66", "2.57 / 0.48"),
    "gbvs": ("0.49 / 0.75", "0.46 / 0.73"),
    "salgan": ("0.47 / 0.76", "1.84 / 0.64"),
}
_RIVALS = {
    "Startsev et al.": "0.75 / 0.62",
    "Lebreton et al.": "0.44 / 0.69",
    "Zhu et al.": "0.65 / 0.67",
    "Ling et al.": "0.51 / 0.71",
    "Battisti et al.": "0.81 / 0.52",
    "Fusion CNN over SalGAN": _PUBLISHED["salgan"][0],
}
_METHODS = {
    "fusion_cnn": "Fusion CNN",
    "published_recipe": "Published recipe",
    "average": "Average",
    "weighted": "Weighted",
    "maximum": "Maximum",
}


def compare(
    data: Path,
    bases: Sequence[str],
    out: Path,
    *,
    config: str = "fusion",
    overrides: Mapping[str, str] | None = None,
    split: str | None = None,
    protocol: str | None = None,
) -> str:
    """Train and score a fusion CNN over each base. Runs in `out` resume, or are reused."""
    named = {re.sub(r"[^\w.-]+", "-", Path(base).name): base for base in bases}
    require(len(named) == len(bases), "two base models have the same name")
    kinds = {name: open_model(base).name for name, base in named.items()}
    sets, outputs = find_sets(data), Outputs(out)
    outputs.require_free("comparison.json", "comparison.md")
    has_test = any(r.images("test") if r else find(place, "test") for place, r in sets.items())
    split = split or ("test" if has_test else "val")
    protocol = protocol or ("salient360-2017" if any(sets.values()) else "default")

    def scored(run: Run, folder: str, base: str) -> dict[str, Any]:
        train(run, workdir=out / folder)
        return evaluate(out / folder, split=split, protocol=protocol, base=base).summary

    means = {}
    for name, base in named.items():
        print(f"Base model {name}:", flush=True)
        run, _ = read_config(config, {**(overrides or {}), "data.root": data, "model.base": base})
        require(isinstance(run, FusionRun), f"{config} is not a fusion config")
        summary = scored(run, name, base)
        rows = (row for row in summary["intervals"] if row != "observers")
        means[name] = {row: {key: summary[row][key] for key in ("kld", "cc")} for row in rows}
        if run.model.start == "average":
            theirs = scored(_as_published(run, overrides or {}), f"{name}-published", base)
            means[name]["published_recipe"] = {key: theirs["mean"][key] for key in ("kld", "cc")}

    images = f"{summary['images']} images of {data.name} ({split})"
    count = summary["validation_images_scored"]
    chose = f"; {count} of them chose the CNN's epoch, so its scores may be too high" * bool(count)
    text = f"KLD / CC on {images}, {protocol} protocol{chose}.\n\n{_tables(means, kinds)}\n"
    facts = {"images": summary["images"], "protocol": protocol, "means": means}
    outputs.write("comparison.json", write_json, facts)
    outputs.write("comparison.md", Path.write_text, text, "utf-8")
    return text


def _as_published(run: Run, overrides: Mapping[str, str]) -> Run:
    """The paper's recipe at this run's sizes, since at its own it takes hours on a CPU."""
    sizes = {
        f"model.{key}": getattr(run.model, key) for key in ("view_size", "face_size", "widths")
    }
    changes: dict[str, Any] = {
        key: value for key, value in overrides.items() if key.startswith("train.")
    }
    changes |= sizes | {"data": asdict(run.data), "model.base": run.model.base}
    return read_config("fusion:paper", changes)[0]


def _tables(
    means: Mapping[str, Mapping[str, Mapping[str, float]]], kinds: Mapping[str, str]
) -> str:
    """From `means[base][output][metric]`; `kinds` says which of the paper's models a base is."""

    def cell(base: str, output: str) -> str:
        return "{kld:.3f} / {cc:.3f}".format_map(means[base][output])

    methods = {key: title for key, title in _METHODS.items() if key in next(iter(means.values()))}
    second = [["Base model", *methods.values(), "Published: CNN", "Published: average"]]
    for base in means:
        second.append(
            [base, *(cell(base, m) for m in methods), *_PUBLISHED.get(kinds[base], ("", ""))]
        )
    best = max(means, key=lambda base: means[base]["fusion_cnn"]["cc"])
    third = [
        ["Method", "KLD / CC", "Source"],
        [f"Fusion CNN over {best}", cell(best, "fusion_cnn"), "measured"],
        ["Equator bias alone", cell(best, "equator_bias"), "measured"],
        *([name, figures, "published"] for name, figures in _RIVALS.items()),
    ]
    note = "Published figures are on the 25 test images of Salient360! 2017, with head maps."
    return f"{markdown(second)}\n\n{markdown(third)}\n\n{note}"
