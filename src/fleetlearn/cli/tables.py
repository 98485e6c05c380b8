"""Printing results."""

from collections.abc import Mapping
from typing import Any


def score_rows(scores: Mapping[str, Any]) -> dict[str, Any]:
    """Pair each score of a policy alone with its interval."""
    names = ("success_rate", "mean_return", "mean_cost")
    return {f"{name} alone": (scores[name], scores[f"{name}_interval"]) for name in names}


def print_figures(figures: Mapping[str, Any]) -> None:
    """Print numbers, or pairs of a number and its interval, by name."""
    from fleetlearn.intervals import format_estimate  # SciPy would slow `--help`.

    for name, figure in figures.items():
        mean, interval = figure if isinstance(figure, tuple) else (figure, None)
        print(f"{name.replace('_', ' '):<22}{format_estimate(mean, interval)}")
