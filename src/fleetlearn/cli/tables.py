"""Printing results."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fleetlearn.experiment.run import Result


def score_rows(scores: Mapping[str, Any]) -> dict[str, Any]:
    """Pair each score of a policy alone with its interval."""
    names = ("success_rate", "route_completion", "mean_return", "mean_best_reward", "mean_cost")
    return {f"{n} alone": (scores[n], scores[f"{n}_interval"]) for n in names if n in scores}


def print_result(result: Result) -> None:
    summary = result.summary
    scores = score_rows(summary["autonomous"]) if summary["autonomous"] else {}
    totals = ("human_steps", "demonstration_steps", "hard_resets", "idle_steps", "rohe")
    print_figures(scores | {name: summary[name] for name in totals})
    print(f"Report: {result.path / 'report.html'}")


def print_figures(figures: Mapping[str, Any]) -> None:
    """Print numbers, or pairs of a number and its interval, by name."""
    from fleetlearn.intervals import format_estimate  # SciPy would slow `--help`.

    for name, figure in figures.items():
        mean, interval = figure if isinstance(figure, tuple) else (figure, None)
        print(f"{name.replace('_', ' '):<24}{format_estimate(mean, interval)}")
