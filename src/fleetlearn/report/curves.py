"""Learning curves and running totals, with one line for each group of runs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fleetlearn.report.comparison import Groups
from fleetlearn.report.digest import Digest

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#495057")
"""Okabe and Ito's, which readers with colour blindness can tell apart."""
_DASHES = ("-", "--", ":", "-.")
_LONGEST_LABEL = 36


def colour_of(group: int) -> str:
    return _COLOURS[group % len(_COLOURS)]


def draw_curves(groups: Groups) -> Figure:
    finished = [run for runs in groups.values() for run in runs if run.curve]
    judged = all(run.curve[-1].scores["success_rate"] for run in finished)
    score = "success_rate" if judged else "mean_return"
    panels: dict[str, Callable[[Digest], np.ndarray]] = {
        f"{'Success' if judged else 'Return'} of the policy alone": partial(_learning, score),
        "Reward of the fleet": lambda run: run.tally.running_total("total_reward"),
        "Return on human effort (ROHE)": lambda run: run.rohe,
        "Human steps": lambda run: run.tally.running_total("human_steps"),
        "Hard resets": lambda run: run.tally.running_total("hard_resets"),
        "Idle steps": lambda run: run.tally.running_total("idle_steps"),
    }
    figure = Figure(figsize=(11, 5))
    grid = figure.subplots(2, 3, sharex=True, height_ratios=(4, 3))
    # Dashes keep equal curves visible.
    styles: list[dict[str, Any]] = [
        {"color": colour_of(i), "linestyle": _DASHES[i % len(_DASHES)], "linewidth": 2}
        for i in range(len(groups))
    ]
    for style, runs in zip(styles, groups.values(), strict=True):
        for axes, (title, curve_of) in zip(grid.flat, panels.items(), strict=True):
            axes.set_title(title)
            _draw_group(axes, runs, curve_of, style)
        for run in runs:
            grid[0, 0].plot(*_trials(score, run), "o", color=style["color"], ms=4)
    if judged:
        grid[0, 0].set_ylim(-0.05, 1.05)
        grid[0, 0].yaxis.set_major_formatter(PercentFormatter(1))
    if not finished:
        _remark(grid[0, 0], "Measured when the run ends")
    for axes in grid[1]:
        _frame_count(axes)
    _fit_lengths(grid[1], [int(run.tally.edges[-1]) for runs in groups.values() for run in runs])
    if len(groups) > 1:
        handles, labels = [Line2D([], [], **style) for style in styles], map(_shorten, groups)
        figure.legend(handles, list(labels), loc="outside upper center", ncols=4)
    return figure


def _draw_group(
    axes: Axes, runs: Sequence[Digest], curve_of: Callable[[Digest], np.ndarray], style: Any
) -> None:
    # An unfinished run's curves stop where its log does.
    logged = [np.append(True, run.tally.sums["total_steps"] > 0) for run in runs]
    curves = np.where(logged, [curve_of(run) for run in runs], np.nan)
    edges = runs[0].tally.edges
    axes.plot(edges, curves.mean(axis=0), **style)
    if len(runs) > 1:
        axes.fill_between(edges, curves.min(0), curves.max(0), color=style["color"], alpha=0.15)


def _trials(score: str, run: Digest) -> tuple[list[int], list[float]]:
    measured = {point.tick: value.mean for point in run.curve if (value := point.scores[score])}
    return list(measured), list(measured.values())


def _learning(score: str, run: Digest) -> np.ndarray:
    ticks, values = _trials(score, run)
    if not ticks:
        return np.full(len(run.tally.edges), np.nan)
    # Without demonstrations, there is no policy at first.
    return np.interp(run.tally.edges, ticks, values, left=np.nan)


def _fit_lengths(row: Sequence[Axes], lengths: Sequence[int]) -> None:
    """Past the shortest run, go on logarithmically if it would otherwise be a sliver."""
    stepped = [length for length in lengths if length > 1]
    if stepped and max(stepped) > 10 * (shortest := min(stepped)):
        for axes in row:
            axes.set_xscale("symlog", linthresh=shortest, linscale=2)
            axes.set(xlim=(-0.1 * shortest, 1.5 * max(stepped)), xticks=[0, shortest, max(stepped)])
            axes.set_xlabel(f"Fleet step, logarithmic past {shortest:,}")
            axes.xaxis.set_major_formatter("{x:,.0f}")


def _frame_count(axes: Axes) -> None:
    if axes.dataLim.y1 <= 0:
        _remark(axes, "None")
    top = max(axes.get_ylim()[1], 1)
    axes.set(xlabel="Fleet step", ylim=(-0.04 * top, top))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))


def _remark(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", color="#868e96")


def _shorten(name: str) -> str:
    """Keep the end, which is where the names of two folders differ."""
    return name if len(name) <= _LONGEST_LABEL else f"{name[:12]}…{name[13 - _LONGEST_LABEL :]}"
