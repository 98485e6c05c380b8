"""One run over time: who helped which robot, and uncertainty against its threshold."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from fleetlearn.report.digest import ALONE, HELD, IDLE, RESETTING, Digest

_STATES = {
    ALONE: ("Alone", "#f1f3f5"),
    HELD: ("Held still", "#adb5bd"),
    IDLE: ("Failed, idle", "#f4a6a0"),
    RESETTING: ("Hard reset", "#222222"),
}
_HUMAN_COLOURS = ("#f08c00", "#7048e8", "#2f9e44", "#1098ad", "#8c564b", "#d6336c", "#bcbd22")
_BESIDE: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1.0, 0.5)}


def draw_activity(run: Digest) -> Figure:
    has_uncertainty = np.isfinite(run.peak_uncertainty).any()
    # A timeline on which nothing happened needs little room.
    heights = [2.0 if (run.timeline != ALONE).any() else 0.6, *[1.7] * int(has_uncertainty)]
    figure = Figure(figsize=(11, sum(heights) + 0.4 + 0.2 * len(heights)))
    rows = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    _draw_timeline(rows[0], run)
    if has_uncertainty:
        _draw_uncertainty(rows[1], run)
    rows[-1].set_xlabel("Fleet step")
    return figure


def _draw_timeline(axes: Axes, run: Digest) -> None:
    supervisors = [
        (f"Supervisor {number}", _HUMAN_COLOURS[number % len(_HUMAN_COLOURS)])
        for number in range(run.settings["humans"])
    ]
    marks = [*_STATES.values(), *supervisors]
    picture = to_rgba_array([colour for _, colour in marks])[run.timeline]
    picture[:, run.tally.sums["total_steps"] == 0] = 0  # Not yet run.
    robots = len(run.timeline)
    extent = (0, int(run.tally.edges[-1]), robots - 0.5, -0.5)
    axes.imshow(picture, aspect="auto", interpolation="nearest", extent=extent)
    some = f" (the first {robots})" if robots < run.settings["robots"] else ""
    axes.set(title=f"Who helped which robot{some}", ylabel="Robot")
    axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axes.grid(False)
    shown = np.unique(run.timeline)[: len(_STATES) + len(_HUMAN_COLOURS)]
    if (shown == ALONE).all():
        remark = "No robot was helped"
        axes.text(0.5, 0.5, remark, transform=axes.transAxes, ha="center", va="center", alpha=0.6)
        return
    axes.hlines(np.arange(0.5, robots - 1), *extent[:2], color="white", lw=min(15 / robots, 1.5))
    axes.legend(handles=[Patch(color=marks[m][1], label=marks[m][0]) for m in shown], **_BESIDE)


def _draw_uncertainty(axes: Axes, run: Digest) -> None:
    edges = run.tally.edges
    middles = (edges[:-1] + edges[1:]) / 2
    axes.plot(middles, run.peak_uncertainty, color="#9ecae1", lw=0.8, label="Most unsure robot")
    axes.plot(middles, run.typical_uncertainty, color="#0072b2", lw=0.8, label="Typical robot")
    axes.plot(middles, run.threshold, color="#c92a2a", lw=1.6, label="Threshold")
    axes.set(title="Uncertainty against its threshold", yscale="log")
    # The default labels of a log axis are TeX, which the page's style does not parse.
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(NullLocator())
    axes.legend(**_BESIDE)
