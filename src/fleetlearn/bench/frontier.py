"""The score of the policy alone against human steps, with one curve for each method."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from fleetlearn.bench.results import Record
from fleetlearn.intervals import estimate_mean
from fleetlearn.report.curves import colour_of


def draw_frontier(records: Sequence[Record]) -> Figure:
    """Take one task's records. The line joins a method's budgets, and a ring is its defaults."""
    judged = all(record["autonomous"]["success_rate"] is not None for record in records)
    score = "success_rate" if judged else "mean_return"
    runs: dict[str, dict[int | None, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        runs[record["method"]][record["human_budget"]].append(record)
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplots()
    for number, (method, by_budget) in enumerate(runs.items()):
        points = {budget: _point(seeds, score) for budget, seeds in by_budget.items()}
        colour, own = colour_of(number), points.pop(None, None)
        curve = np.reshape(sorted(points.values()), (-1, 3)).T
        axes.errorbar(*curve, marker="o", capsize=3, elinewidth=0.7, color=colour, label=method)
        if own:
            axes.errorbar(*own, marker="o", ms=11, mfc="none", elinewidth=0.7, color=colour)
    axes.set(
        title=f"{records[0]['task']}: means and 95% intervals over seeds; a ring is the defaults",
        xlabel="Human steps, with demonstrations",
        ylabel=f"{'Success' if judged else 'Return'} of the policy alone",
        xscale="log",
    )
    if judged:
        axes.set_ylim(-0.05, 1.05)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside right center")
    return figure


def _point(seeds: Sequence[Record], score: str) -> tuple[float, float, float]:
    """Return the mean human steps, the mean score, and half its interval."""
    mean, interval = estimate_mean([record["autonomous"][score] for record in seeds])
    effort = float(np.mean([record["effort"] for record in seeds]))
    return effort, mean, interval[1] - mean if interval else 0.0
