"""One run over time: who helped which robot, and uncertainty against its threshold."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from fleetlearn.report.digest import ALONE, IDLE, RESETTING, Digest

_STATES = {
    ALONE: ("Alone", "#f1f3f5"),
    IDLE: ("Failed, idle", "#f4a6a0"),
    RESETTING: ("Hard reset", "#222222"),
}
_HUMAN_COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#9467bd", "#8c564b", "#17becf", "#bcbd22")
_BESIDE: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1.0, 0.5)}


def draw_activity(run: Digest) -> Figure:
    has_uncertainty = np.isfinite(run.peak_uncertainty).any()
    figure = Figure(figsize=(11, 4.4 if has_uncertainty else 2.4))
    rows = figure.subplots(1 + has_uncertainty, sharex=True, squeeze=False)[:, 0]
    _draw_timeline(rows[0], run)
    if has_uncertainty:
        _draw_uncertainty(rows[1], run)
    rows[-1].set_xlabel("Fleet step")
    return figure


def _draw_timeline(axes: Axes, run: Digest) -> None:
    humans = [
        (f"Human {number}", _HUMAN_COLOURS[number % len(_HUMAN_COLOURS)])
        for number in range(run.settings["humans"])
    ]
    marks = [*_STATES.values(), *humans]
    colours = to_rgba_array([colour for _, colour in marks])
    robots = len(run.timeline)
    extent = (0, run.tally.edges[-1], robots - 0.5, -0.5)
    axes.imshow(colours[run.timeline], aspect="auto", interpolation="nearest", extent=extent)
    some = f" (the first {robots})" if robots < run.settings["robots"] else ""
    axes.set(title=f"Who helped which robot{some}", ylabel="Robot")
    axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axes.grid(False)
    listed = marks[: len(_STATES) + len(_HUMAN_COLOURS)]
    axes.legend(handles=[Patch(color=colour, label=name) for name, colour in listed], **_BESIDE)


def _draw_uncertainty(axes: Axes, run: Digest) -> None:
    edges = run.tally.edges
    middles = (edges[:-1] + edges[1:]) / 2
    axes.plot(middles, run.peak_uncertainty, color="#9ecae1", lw=0.8, label="Most unsure robot")
    axes.plot(middles, run.typical_uncertainty, color="#1f77b4", lw=0.8, label="Typical robot")
    axes.plot(middles, run.threshold, color="#d62728", lw=1.6, label="Threshold")
    axes.set(title="Uncertainty against its threshold", yscale="log")
    axes.legend(**_BESIDE)
