"""Runs side by side: a table and curves. Runs that differ only in their seed are pooled."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from fleetlearn.data.files import reading
from fleetlearn.intervals import estimate_mean, format_estimate
from fleetlearn.report.digest import Digest

Groups = Mapping[str, Sequence[Digest]]

COLUMNS = (
    "Success alone",
    "Return alone",
    "First policy's return",
    "Human steps",
    "Hard resets",
    "Idle steps",
    "ROHE",
)


def pool_seeds(digests: Sequence[Digest]) -> Groups:
    """Name each group by its method, and by its task or folder where that is not enough."""
    groups: dict[str, list[Digest]] = {}
    for digest in digests:
        groups.setdefault(digest.experiment, []).append(digest)
    namings: list[Callable[[Digest], str]] = [
        lambda run: run.method,
        lambda run: f"{run.method} on {run.task}",
        lambda run: f"{run.method} in {run.folder.path.name}",
        lambda run: f"{run.method} in {run.folder.path}",
    ]
    named = [{name(runs[0]): runs for runs in groups.values()} for name in namings]
    return next(candidate for candidate in named if len(candidate) == len(groups))


def tabulate(runs: Sequence[Digest]) -> list[str]:
    """Return a group's cells. One run has intervals over episodes, and several over seeds."""
    totals = [
        _over_seeds([run.tally.total(name) for run in runs])
        for name in ("human_steps", "hard_resets", "idle_steps")
    ]
    return [
        _score(runs, "success_rate", -1),
        _score(runs, "mean_return", -1),
        _score(runs, "mean_return", 0),
        *totals,
        _over_seeds([run.rohe[-1] for run in runs]),
    ]


def draw_curves(groups: Groups) -> Figure:
    everyone = [run for runs in groups.values() for run in runs]
    judged = all(_scores(run, "success_rate")[-1] is not None for run in everyone if run.curve)
    score = "success_rate" if judged else "mean_return"
    panels: dict[str, Callable[[Digest], np.ndarray]] = {
        f"{'Success' if judged else 'Return'} of the policy alone": lambda r: _learning(r, score),
        "Reward of the fleet": lambda run: run.tally.running_total("total_reward"),
        "Return on human effort (ROHE)": lambda run: run.rohe,
        "Human steps": lambda run: run.tally.running_total("human_steps"),
        "Hard resets": lambda run: run.tally.running_total("hard_resets"),
        "Idle steps": lambda run: run.tally.running_total("idle_steps"),
    }
    figure = Figure(figsize=(11, 5.6))
    grid = figure.subplots(2, 3, sharex=True)
    # Later lines are thinner, so that equal curves stay visible.
    styles = [{"color": f"C{i}", "linewidth": max(3.2 - 0.7 * i, 1.2)} for i in range(len(groups))]
    if len(styles) == 1:
        styles[0]["linewidth"] = 2.0
    for axes, (title, curve_of) in zip(grid.flat, panels.items(), strict=True):
        axes.set_title(title)
        for style, runs in zip(styles, groups.values(), strict=True):
            _draw_group(axes, runs, curve_of, style)
    if judged:
        grid[0, 0].set_ylim(-0.05, 1.05)
    for axes in grid[1]:
        top = max(axes.get_ylim()[1], 1)
        axes.set(xlabel="Fleet step", ylim=(-0.04 * top, top))
        axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    handles = [Line2D([], [], **style) for style in styles]  # type: ignore[arg-type]
    figure.legend(handles, list(groups), loc="outside upper center", ncols=min(len(groups), 5))
    return figure


def _draw_group(
    axes: Axes, runs: Sequence[Digest], curve_of: Callable[[Digest], np.ndarray], style: Any
) -> None:
    # An unfinished run's curves stop where its log does.
    logged = [np.append(True, run.tally.sums["total_steps"] > 0) for run in runs]
    curves = np.where(logged, [curve_of(run) for run in runs], np.nan)
    edges = runs[0].tally.edges
    axes.plot(edges, curves.mean(axis=0), **style)
    axes.fill_between(edges, curves.min(0), curves.max(0), color=style["color"], alpha=0.15, lw=0)


def _learning(run: Digest, score: str) -> np.ndarray:
    if not run.curve:
        return np.full(len(run.tally.edges), np.nan)
    return np.interp(run.tally.edges, [point["tick"] for point in run.curve], _scores(run, score))


def _scores(run: Digest, name: str) -> list[Any]:
    with reading(run.folder.summary_file):
        return [point["scores"][name] for point in run.curve]


def _score(runs: Sequence[Digest], name: str, point: int) -> str:
    if not runs[0].curve:
        return "unfinished"
    values = [_scores(run, name)[point] for run in runs]
    if len(runs) == 1:
        return format_estimate(values[0], _scores(runs[0], f"{name}_interval")[point])
    return "n/a" if None in values else _over_seeds(values)


def _over_seeds(values: Sequence[float]) -> str:
    return format_estimate(*estimate_mean(values))
