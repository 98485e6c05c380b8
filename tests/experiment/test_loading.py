import numpy as np
import pytest
from scipy import stats
from tiny_runs import BC, SHORT, Dials, read_log, turn_dials

import fleetlearn as fl

CELLS = np.array([[0, 0], [2, 0], [12, 0], [19, 1]], np.float32)


def test_evaluation_repeats_that_of_the_run(routes_run):
    assert fl.evaluate(routes_run.path) == routes_run.summary["autonomous"]


def test_evaluation_averages_whole_fresh_episodes(tmp_path, without_report):
    returns, trained_on, tried_on = [], set(), set()

    def watched(seeds):
        class Watched(Dials):
            def reset(self, *, seed=None, options=None):
                seeds.add(seed)
                self.wage = seed % 7
                returns.append(10 * self.wage)
                return super().reset(seed=seed)

            def step(self, action):
                observation, _, *flags, _ = super().step(action)
                return observation, self.wage, *flags, {"cost": 0.5, "is_success": self.wage > 2}

        return Watched

    options = SHORT | {"eval_episodes": 1}
    fl.run(task=watched(trained_on), supervisors=[turn_dials], method=BC, **options, out=tmp_path)
    returns.clear()

    scores = fl.evaluate(tmp_path, task=watched(tried_on), episodes=11)

    assert len(returns) == len(tried_on) == 11
    assert len(tried_on & trained_on) == 1  # The run's own evaluation.
    assert scores["mean_return"] == pytest.approx(np.mean(returns))
    interval = stats.ttest_1samp(returns, 0).confidence_interval()
    assert scores["mean_return_interval"] == pytest.approx(list(interval))
    assert scores["mean_cost"] == 5
    successes = stats.binomtest(sum(total > 20 for total in returns), 11)
    assert 0 < scores["success_rate"] == successes.statistic < 1
    assert scores["success_rate_interval"] == pytest.approx(
        successes.proportion_ci(method="wilson")
    )


def test_a_task_with_other_spaces_is_refused(maze_run):
    with pytest.raises(fl.FleetlearnError, match="action space"):
        fl.evaluate(maze_run.path, task=Dials)


def test_act_follows_the_supervisor_down_the_hallway(maze_run):
    action = fl.load_policy(maze_run.path).act([12, 0])

    assert isinstance(action, np.ndarray)
    assert action.round().tolist() == [1, 0]


def test_decide_asks_for_help_at_the_threshold_that_the_fleet_used(maze_run):
    policy, log = fl.load_policy(maze_run.path, version=0), read_log(maze_run.path)

    decision = policy.decide([[x, y] for x in range(0, 32, 2) for y in (-9, 0, 3, 9)])

    assert decision.action.shape == (64, 2)
    assert policy.threshold == pytest.approx(log.threshold[0])
    assert decision.wants_help.tolist() == (decision.uncertainty >= policy.threshold).tolist()
    assert set(decision.wants_help) == {False, True}


def test_robots_are_told_apart_by_id_not_by_row(maze_run):
    one, other = fl.load_policy(maze_run.path), fl.load_policy(maze_run.path)
    for policy in (one, other):
        policy.decide(CELLS, robots=["a", "b", "c", "d"])

    forwards = one.decide(CELLS, robots=["a", "b", "c", "d"])
    backwards = other.decide(CELLS[::-1], robots=["d", "c", "b", "a"])

    np.testing.assert_allclose(forwards.action, backwards.action[::-1], atol=1e-5)
    np.testing.assert_allclose(forwards.uncertainty, backwards.uncertainty[::-1], atol=1e-4)


def test_reset_forgets_the_past_of_the_named_robots_only(maze_run):
    def after(past, reset):
        policy = fl.load_policy(maze_run.path)
        policy.decide(past)
        policy.reset(robots=reset)
        return policy.decide(CELLS)

    untouched, partly = after(CELLS, []).uncertainty, after(CELLS, [1, 3]).uncertainty

    assert (untouched == partly).tolist() == [True, False, True, False]
    np.testing.assert_array_equal(after(CELLS, None).action, after(CELLS[::-1], None).action)


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda policy: policy.act(CELLS), "`act` takes one observation"),
        (lambda policy: policy.decide(CELLS[0]), "`decide` a batch"),
        (lambda policy: policy.act([np.nan, 0]), "not finite"),
        (lambda policy: policy.decide(CELLS, robots=[1, 1, 2, 3]), "4 different robots"),
    ],
)
def test_misuse_of_a_policy_is_explained(misuse, complaint, maze_run):
    with pytest.raises(fl.FleetlearnError, match=complaint):
        misuse(fl.load_policy(maze_run.path))


def test_a_version_that_does_not_exist_is_refused(maze_run):
    with pytest.raises(fl.FleetlearnError, match=r"has policies 0 to \d+, not 99"):
        fl.load_policy(maze_run.path, version=99)
