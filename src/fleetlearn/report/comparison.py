"""Runs side by side, in numbers. Runs that differ only in their seed are pooled."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from fleetlearn.intervals import Estimate, estimate_mean, format_estimate, format_number
from fleetlearn.report.digest import Digest

Groups = Mapping[str, Sequence[Digest]]

_TOTALS = {"Human steps": "human_steps", "Hard resets": "hard_resets", "Idle steps": "idle_steps"}


class Headline(NamedTuple):
    figure: str
    meaning: str
    context: str


def pool_seeds(digests: Sequence[Digest]) -> Groups:
    """Name each group by its method, and by its task or folder where that is not enough."""
    groups: dict[tuple[str, int], list[Digest]] = {}
    repeats: Counter[tuple[str, int]] = Counter()
    for digest in digests:
        # A seed that comes twice is no new sample, and would make the intervals too narrow.
        repeats[trial := (digest.experiment, digest.settings["seed"])] += 1
        groups.setdefault((digest.experiment, repeats[trial]), []).append(digest)
    namings: list[Callable[[Digest], str]] = [
        lambda run: run.method,
        lambda run: f"{run.method} on {run.task}",
        lambda run: f"{run.method} in {run.folder.path.name}",
        lambda run: f"{run.method} in {run.folder.path}",
    ]
    named = [{name(runs[0]): runs for runs in groups.values()} for name in namings]
    return next(candidate for candidate in named if len(candidate) == len(groups))


def tabulate(runs: Sequence[Digest], *, fleet: bool = True) -> dict[str, str]:
    """Return a group's cells by column. One run has intervals over episodes, several over seeds."""
    cells = {
        "Runs": str(len(runs)),
        "Success alone": _format_rate(_score(runs, "success_rate")),
        "Return alone": format_estimate(*_score(runs, "mean_return") or (None, None)),
    }
    if not fleet:
        best = _score(runs, "mean_best_reward") or (None, None)
        return cells | {"Best reward alone": format_estimate(*best)}
    for column, name in _TOTALS.items():
        cells[column] = format_estimate(*estimate_mean([run.tally.total(name) for run in runs]))
    return cells | {"ROHE": format_estimate(*estimate_mean([run.rohe[-1] for run in runs]))}


def headline(runs: Sequence[Digest]) -> Headline:
    """Say how good the last policy is, where it started, and how much help that took."""
    effort = estimate_mean([run.tally.total("human_steps") for run in runs]).mean
    help_taken = f"{effort:,.0f} supervisor steps"
    shown = f"{runs[0].demonstration_steps:,} demonstration steps"
    if score := _score(runs, name := "success_rate"):
        meaning, show = "success alone", _percent
    elif score := _score(runs, name := "mean_return"):
        meaning, show = "return alone", format_number
    elif runs[0].summary:
        taught = f"{shown} and {help_taken}" if runs[0].has_fleet else shown
        return Headline("…", "not tried alone", f"After {taught}. Try it with eval --task.")
    else:
        return Headline("…", "unfinished", f"{help_taken} so far. Go on with --resume.")
    if not runs[0].has_fleet:
        context = f"trained on {shown}"
    elif all(run.curve[-1].tick == 0 for run in runs):
        context = f"trained once; {help_taken}"
    elif all(len(run.curve) == 1 for run in runs):
        context = f"after {help_taken}"
    else:
        first = _score(runs, name, point=0)
        context = f"from {show(first.mean if first else None)} at first, after {help_taken}"
    return Headline(show(score.mean), meaning, context)


def _score(runs: Sequence[Digest], name: str, point: int = -1) -> Estimate | None:
    """Return None for unfinished runs, and for a score that the task does not report."""
    scores = [run.curve[point].scores[name] if run.curve else None for run in runs]
    if len(scores) == 1:
        return scores[0]
    return estimate_mean([score.mean for score in scores if score]) if all(scores) else None


def _format_rate(rate: Estimate | None) -> str:
    if rate is None or rate.interval is None or rate.interval[0] == rate.interval[1]:
        return _percent(rate.mean if rate else None)
    # A t interval over a few seeds can reach past what a rate can be.
    low, high = max(rate.interval[0], 0.0), min(rate.interval[1], 1.0)
    return f"{_percent(rate.mean)} [{_percent(low)}, {_percent(high)}]"


def _percent(value: float | None) -> str:
    return "n/a" if value is None else f"{round(100 * value, 1):g}%"
