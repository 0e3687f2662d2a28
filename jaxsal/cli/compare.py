"""`jaxsal compare`: the fusion paper's tables, on any 360° data set."""

import re
from argparse import Namespace
from pathlib import Path

import numpy as np

from jaxsal.data.splits import find_sets, read_split
from jaxsal.errors import require
from jaxsal.evaluation.comparison import comparison_tables
from jaxsal.evaluation.scoring import score
from jaxsal.evaluation.sources import predicted_maps
from jaxsal.inference.named import get_predictor
from jaxsal.io.files import find, write_text
from jaxsal.io.tables import write_json
from jaxsal.settings import FusionRun
from jaxsal.training.config import read_config
from jaxsal.training.loop import train


def run(arguments: Namespace) -> int:
    """Each base's run resumes or is reused, so the command can be repeated with more bases."""
    bases = {re.sub(r"[^\w.-]+", "-", Path(base).name): base for base in arguments.bases}
    require(len(bases) == len(arguments.bases), "two base models have the same name")
    kinds = {name: get_predictor(base, "flat").outputs[0] for name, base in bases.items()}
    sets = find_sets(arguments.data)
    has_test = any(r.images("test") if r else find(place, "test") for place, r in sets.items())
    split_name = arguments.split or ("test" if has_test else "val")
    protocol = arguments.protocol or ("salient360-2017" if any(sets.values()) else "default")

    means: dict[str, dict[str, dict[str, float]]] = {}
    for name, base in bases.items():
        print(f"Base model {name}:", flush=True)
        overrides = arguments.overrides | {"data.root": str(arguments.data), "model.base": base}
        settings = read_config(arguments.config, overrides)[0]
        workdir = arguments.out / name
        require(isinstance(settings, FusionRun), f"{arguments.config} is not a fusion config")
        split = read_split(settings.data, split_name, "sphere")
        if not train(settings, workdir).finished:
            print("Stopped; the same command continues from here.")
            return 130
        source = predicted_maps(get_predictor(workdir, baselines=True, base=base))
        scores = score(split, {name: source}, protocol=protocol)
        means[name] = {
            output: {
                metric: float(np.mean(table[:, scores.columns[metric]])) for metric in ("kld", "cc")
            }
            for output, table in scores.values.items()
            if output != "observers"
        }

    images = f"{len(scores.images)} images of {arguments.data.name} ({split_name})"
    text = f"KLD / CC on {images}, {protocol} protocol.\n\n{comparison_tables(means, kinds)}\n"
    write_json(
        arguments.out / "comparison.json",
        {"images": len(scores.images), "protocol": protocol, "means": means},
    )
    write_text(arguments.out / "comparison.md", text)
    print(f"\n{text}\nWrote comparison.md and comparison.json in {arguments.out}")
    return 0
