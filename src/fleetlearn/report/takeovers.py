"""Learning from a person who watches: how often they step in, and what the learner makes of it."""

from collections.abc import Callable
from functools import partial

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fleetlearn.report.digest import Digest

_RATE_POINTS = 25


def draw_takeovers(run: Digest) -> Figure:
    rounds = [event for event in run.folder.events() if event["kind"] == "published"]
    hedged = [event for event in rounds if "hedge_weights" in event]
    weighed = [event["takeover_weights"] for event in rounds if "takeover_weights" in event]
    panels: list[Callable[[Axes], None]] = [partial(_draw_rate, run)]
    panels += [partial(_draw_hedge, hedged)] if hedged else []
    panels += [partial(_draw_weights, weighed)] if weighed else []
    figure = Figure(figsize=(11, 2.8))
    for draw, axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        draw(axes)
    return figure


def _draw_rate(run: Digest, axes: Axes) -> None:
    edges = run.tally.edges
    cuts = np.unique(np.linspace(0, len(edges) - 1, _RATE_POINTS + 1).astype(int))
    driven, resets, watched = (
        np.diff(run.tally.running_total(name)[cuts])
        for name in ("human_steps", "reset_steps", "watched_steps")
    )
    rate = (driven - resets) / np.where(watched > 0, watched, np.nan)
    axes.stairs(rate, edges[cuts], color="#f08c00", lw=2, baseline=None)
    axes.set(title="Takeover rate, of the steps watched", xlabel="Fleet step", ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_hedge(rounds: list[dict], axes: Axes) -> None:
    weights = np.array([event["hedge_weights"] for event in rounds]).T
    axes.stackplot(
        [event["tick"] for event in rounds],
        weights,
        labels=[str(2**level) for level in range(len(weights))],
        colors=mpl.colormaps["viridis"](np.linspace(0, 1, len(weights))),
    )
    axes.set(title="Hedge weights", xlabel="Fleet step", ylim=(0, 1), xmargin=0)
    axes.legend(
        title="Memory,\nin rounds", loc="center left", bbox_to_anchor=(1, 0.5), reverse=True
    )


def _draw_weights(rounds: list[list[float | None]], axes: Axes) -> None:
    later = np.ma.masked_invalid(np.array(rounds[len(rounds) // 2 :], float))
    weights = later.mean(axis=0).filled(np.nan)
    offsets = np.arange(len(weights)) - len(weights) // 2
    axes.bar(offsets[offsets < 0], weights[offsets < 0], color="#0072b2", label="Policy")
    axes.bar(offsets[offsets >= 0], weights[offsets >= 0], color="#f08c00", label="Person")
    axes.margins(y=0.25)
    axes.legend(loc="upper left", ncols=2)
    axes.set(title="Cloning weights, later half of the run", xlabel="Steps since a takeover began")
    axes.set_xticks(offsets[::5])
