"""Tables II and III of Djemai et al. (2020), with measured figures beside the published ones."""

from collections.abc import Mapping

from jaxsal.io.tables import markdown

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
    "average": "Average",
    "weighted": "Weighted",
    "maximum": "Maximum",
}


def comparison_tables(
    means: Mapping[str, Mapping[str, Mapping[str, float]]], kinds: Mapping[str, str]
) -> str:
    """From `means[base][output][metric]`; `kinds` says which of the paper's models a base is."""

    def cell(base: str, output: str) -> str:
        return "{kld:.3f} / {cc:.3f}".format_map(means[base][output])

    second = [["Base model", *_METHODS.values(), "Published: CNN", "Published: average"]]
    for base in means:
        second.append(
            [base, *(cell(base, m) for m in _METHODS), *_PUBLISHED.get(kinds[base], ("", ""))]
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
