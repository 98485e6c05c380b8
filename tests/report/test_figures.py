"""What is drawn and tabulated, against the log as pandas reads it."""

import copy

import numpy as np
import pytest
from tiny_runs import read_log

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.intervals import Estimate
from fleetlearn.report.activity import draw_activity
from fleetlearn.report.comparison import headline, pool_seeds, tabulate
from fleetlearn.report.curves import draw_curves
from fleetlearn.report.digest import ALONE, FIRST_HUMAN, IDLE, RESETTING, Digest, Trial
from fleetlearn.tasks import maze


def digest(run):
    return Digest(RunFolder(run.path))


def by_title(figure):
    return {axes.get_title(): axes for axes in figure.axes}


@pytest.mark.parametrize("name", ["maze_run", "routes_run"])
def test_the_timeline_marks_each_step_of_each_robot(name, request):
    run = request.getfixturevalue(name)
    log = read_log(run.path)

    marks = log["mode"].map({"policy": ALONE, "waiting": IDLE, "resetting": RESETTING})
    expected = marks.fillna(FIRST_HUMAN + log.controller)
    np.testing.assert_array_equal(digest(run).timeline[log.robot, log.tick], expected)


def test_uncertainty_is_drawn_against_its_threshold(maze_run):
    by_step = read_log(maze_run.path).groupby("tick")

    axes = by_title(draw_activity(digest(maze_run)))["Uncertainty against its threshold"]

    lines = {line.get_label(): line.get_ydata() for line in axes.lines}
    np.testing.assert_allclose(lines["Most unsure robot"], by_step.uncertainty.max())
    np.testing.assert_allclose(lines["Threshold"], by_step.threshold.first())
    assert axes.yaxis.get_major_formatter()(0.01) == "0.01"


def test_the_curves_end_at_the_figures_of_the_summary(routes_run):
    panels = by_title(draw_curves({"bc": [digest(routes_run)]}))

    summary = routes_run.summary
    assert {title: axes.lines[0].get_ydata()[-1] for title, axes in panels.items()} == {
        "Success of the policy alone": summary["autonomous"]["success_rate"],
        "Reward of the fleet": summary["total_reward"],
        "Return on human effort (ROHE)": pytest.approx(summary["rohe"]),
        "Human steps": summary["human_steps"],
        "Hard resets": summary["hard_resets"],
        "Idle steps": summary["idle_steps"],
    }


def test_the_maze_shows_the_first_and_last_energy_at_three_places(maze_run):
    _, landscapes = maze.WINDY.illustrate(digest(maze_run).evidence()).values()

    assert [title for title in by_title(landscapes) if title] == [
        f"{age} policy\n{place}"
        for age in ("First", "Last")
        for place in ("at the fork", "in the hallway", "in the wind")
    ]
    lowest = by_title(landscapes)["Last policy\nin the hallway"].lines[0].get_xydata()
    assert lowest.round().tolist() == [[1, 0]]


def with_seed(run, seed, success):
    other = copy.copy(run)
    other.settings = run.settings | {"seed": seed}
    scores = {"success_rate": Estimate(success, None), "mean_return": Estimate(success, None)}
    other.curve = [run.curve[0], Trial(100, scores)]
    return other


def test_seeds_are_pooled_with_an_interval_over_them(maze_run):
    runs = [with_seed(digest(maze_run), seed, rate) for seed, rate in enumerate([0.8, 0.9, 1.0])]

    groups = pool_seeds(runs)

    assert groups == {"iifl": runs}
    # 0.9 ± 4.303 · 0.1 / √3, where a rate cannot pass 100%.
    assert tabulate(runs)["Success alone"] == "90% [65.2%, 100%]"
    assert tabulate(runs)["Return alone"] == "0.9 [0.652, 1.15]"
    assert headline(runs).figure == "90%"
    assert len(draw_curves(groups).axes[0].collections) == 1  # The band.


def test_a_run_is_no_sliver_beside_one_thirty_times_as_long(maze_run):
    short, long = digest(maze_run), digest(maze_run)
    long.tally.edges = 30 * long.tally.edges

    axes = draw_curves({"short": [short], "long": [long]}).axes[0]

    start, end, last = axes.xaxis.get_transform().transform(
        [0, short.tally.edges[-1], long.tally.edges[-1]]
    )
    assert (end - start) / (last - start) > 0.5
    assert draw_curves({"long": [long]}).axes[0].get_xscale() == "linear"


def test_the_same_seed_twice_is_not_pooled(maze_run, maze_copy):
    groups = pool_seeds([digest(maze_run), Digest(RunFolder(maze_copy))])

    assert list(groups) == ["iifl in maze", "iifl in copy"]
