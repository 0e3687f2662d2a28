"""Scores as tables for a terminal, and for a paper."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from jaxsal.evaluation.statistics import Difference, Differences, Table
from jaxsal.evaluation.table import Metric
from jaxsal.io.tables import markdown

_WIDTH, _LONGEST_NAME = 120, 40
_TESTS = (
    "Paired differences, with 95% bootstrap intervals over images. The p-values are from two-sided "
    "paired permutation tests, alone and with Holm's correction over all rows."
)
_SPECIAL = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "°": r"\textdegree{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "\n": " "},  # After \\, these would be its arguments.
}


def printed(caption: str, means: Table, paired: Differences, columns: Mapping[str, Metric]) -> str:
    """No line is longer than 120 columns."""
    rows = [
        [_short(name), *(f"{row[c].mean:.3f}" if c in row else "" for c in columns)]
        for name, row in means.items()
    ]
    labels = [_short(metric.label) for metric in columns.values()]
    parts = [_wrapped(caption), *_blocks([["", *labels], *rows])]
    parts += [textwrap.fill(_TESTS, _WIDTH)] * bool(paired)
    for pair, row in paired.items():
        header = [_short(pair, 64), "difference", "interval", "p", "Holm's p"]
        parts += _blocks(
            [header, *([_short(columns[c].label), *_cells(d)] for c, d in row.items())]
        )
    return "\n\n".join(parts)


def latex(
    caption: str,
    means: Table,
    paired: Differences,
    columns: Mapping[str, Metric],
    models: Sequence[str],
) -> str:
    """Tables that need the package booktabs. Of several models, the best is in bold."""
    arrows = {True: r" $\downarrow$", False: r" $\uparrow$", None: ""}

    def cell(name: str, metric: str) -> str:
        if metric not in means[name]:
            return "--"
        rivals = [round(means[m][metric].mean, 3) for m in models if metric in means[m]]
        mean, is_loss = round(means[name][metric].mean, 3), columns[metric].lower_is_better
        is_best = name in models and len(rivals) > 1 and is_loss is not None
        is_best = is_best and mean == (min if is_loss else max)(rivals)
        return rf"$\mathbf{{{mean:.3f}}}$" if is_best else f"${mean:.3f}$"

    header = ["", *(_escaped(m.label) + arrows[m.lower_is_better] for m in columns.values())]
    rows = [[_escaped(name), *(cell(name, metric) for metric in columns)] for name in means]
    tables = [r"% \usepackage{booktabs}", _table(caption, 1, header, rows)]
    if paired:
        header = ["", "", "Difference", "Interval", "$p$", "Holm's $p$"]
        rows = [
            [_escaped(pair).replace(" - ", " $-$ "), _escaped(columns[metric].label)]
            + [f"${text}$" for text in _cells(difference)]
            for pair, row in paired.items()
            for metric, difference in row.items()
        ]
        tables.append(_table(f"{_TESTS} {caption}", 2, header, rows))
    return "\n\n".join(tables) + "\n"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _cells(found: Difference) -> list[str]:
    interval = f"[{found.low:+.3f}, {found.high:+.3f}]"
    return [f"{found.mean:+.3f}", interval, p_value(found.p), p_value(found.p_holm)]


def _wrapped(caption: str) -> str:
    """Lines break between its statements, unless one is too long."""
    joined = re.sub(r"(?<![;.]) ", "\N{NO-BREAK SPACE}", caption)
    return textwrap.fill(joined, _WIDTH, break_on_hyphens=False).replace("\N{NO-BREAK SPACE}", " ")


def _blocks(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Columns that do not fit go in another table below."""
    while len(rows[0]) > 1:
        tables = [markdown([row[:end] for row in rows]) for end in range(2, len(rows[0]) + 1)]
        fitting = [table for table in tables if table.index("\n") <= _WIDTH]
        yield fitting[-1]
        rows = [[row[0], *row[1 + len(fitting) :]] for row in rows]


def _short(name: str, most: int = _LONGEST_NAME) -> str:
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"


def _table(caption: str, names: int, header: list[str], rows: list[list[str]]) -> str:
    head, *body = (" & ".join(row) + r" \\" for row in [header, *rows])
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\small",
            rf"\caption{{{_escaped(caption)}}}",
            rf"\begin{{tabular}}{{{'l' * names}{'r' * (len(header) - names)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table*}",
        ]
    )


def _escaped(text: str) -> str:
    return re.sub(r"[^\w ]|_", lambda mark: _SPECIAL.get(mark[0], mark[0]), text)
