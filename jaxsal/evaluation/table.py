"""The one table of metrics, in the order of the report's columns."""

from typing import NamedTuple

from jaxsal import metrics
from jaxsal.usercode import Function


class Metric(NamedTuple):
    """Without a `function`, `Judge` computes it in its one pass over the maps."""

    label: str
    meaning: str
    lower_is_better: bool | None = False
    function: Function | None = None
    by_default: bool = True


METRICS = {
    "cc": Metric("CC", "Pearson's correlation with the human map"),
    "kld": Metric("KLD", "Kullback–Leibler divergence from the human map, in nats", True),
    "sim": Metric("SIM", "similarity: the overlap of the two maps, each at sum 1"),
    "nss": Metric("NSS", "normalised scanpath saliency: the standardised map at the fixations"),
    "threshold_auc": Metric(
        "threshold AUC", "area under the ROC curve of both maps cut at tenths", by_default=False
    ),
    "auc": Metric("AUC", "area under the ROC curve: how often a fixation outscores a pixel"),
    "auc_judd": Metric("AUC-Judd", "that area, with thresholds at the fixated values"),
    "auc_borji": Metric("AUC-Borji", "that area, with thresholds at tenths of the map's range"),
    "shuffled_auc": Metric("sAUC", "shuffled AUC: fixations against other images' fixations"),
    "information_gain": Metric("IG", "information gain over the prior, in bits per fixation"),
    "emd": Metric(
        "EMD",
        "earth mover's distance, in cells of 32 pixels, or in degrees on the sphere",
        lower_is_better=True,
        function=metrics.emd,
        by_default=False,
    ),
}


def register_metric(
    name: str, function: Function, *, meaning: str = "", lower_is_better: bool = False
) -> None:
    """Add a metric to every later evaluation.

    Args:
        name: its key in the summary, and its column's heading.
        function: from a predicted density [height, width] to a number. It gets whichever of
            these its other parameters name: `truth` and the counts of `fixations`, both of that
            shape, the pixels' areas as `weights`, and `on_sphere`.
        meaning: a few words for the report.
        lower_is_better: for the report too.
    """
    METRICS[name] = Metric(name, meaning, lower_is_better, function)
