import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from fleetlearn.data.steps import Ending, Mode, Steps
from fleetlearn.learners.widening import Widener
from fleetlearn.policies.recall import Recall
from fleetlearn.policies.span import Span
from fleetlearn.robots.spaces import Spaces

LINE = Spaces(Box(-np.inf, np.inf, (1,)), Box(0, 1000, (1,)))


def fleet_log(seed, robots=3, ticks=60):
    """Each action is its row's number. Episodes end, or are abandoned, and drivers change."""
    rng, rows = np.random.default_rng(seed), []
    episode, step, driver = np.zeros((3, robots), int)
    for robot in rng.integers(robots, size=robots * ticks):
        if rng.random() < 0.2:
            driver[robot] = rng.integers(-1, 2)
        ending = Ending.TRUNCATED * (rng.random() < 0.08)
        row = {"robot": robot, "episode": episode[robot], "step": step[robot], "ending": ending}
        row |= {"controller": driver[robot], "mode": Mode(driver[robot] >= 0), "tick": len(rows)}
        rows.append(Steps.of_one_robot([rng.integers(99)], [len(rows)], **row))
        over = ending or rng.random() < 0.03
        episode[robot], step[robot] = episode[robot] + over, 0 if over else step[robot] + 1
    return Steps.concatenate(rows)


def widened(span, parts):
    return Steps.concatenate(list(Widener(span, LINE)(parts, last=True)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("span", "horizon"), [(Span(3, 3), 6), (Span(1, 2), 4), (Span(2, 1), 1)])
def test_no_chunk_crosses_a_change_of_controller_or_episode(span, horizon, seed):
    log = fleet_log(seed)

    wide = widened(span, [log])

    assert sorted(wide.tick) == list(range(len(log)))
    for row, chunk in zip(wide.tick, wide.action, strict=True):
        expected = [row]
        for later in row + 1 + np.flatnonzero(log.robot[row + 1 :] == log.robot[row]):
            if (log.episode[later], log.controller[later]) != (
                log.episode[row],
                log.controller[row],
            ):
                break
            expected.append(later)
        assert chunk.tolist() == (expected + expected[-1:] * horizon)[:horizon]


@pytest.mark.parametrize("seed", range(4))
def test_rows_come_out_alike_however_they_are_split(seed):
    log, span = fleet_log(seed), Span(3, 4)

    whole, singly = widened(span, [log]), widened(span, [log[[i]] for i in range(len(log))])

    np.testing.assert_equal(vars(whole), vars(singly))


def test_a_policy_is_asked_with_the_history_that_it_learns_from():
    log, span, asked = fleet_log(0), Span(3, 1), []
    recall = Recall(span, LINE)

    def ask(observations, previous):
        asked.append(observations[0])
        return previous, np.zeros(1)

    for row in (log[[i]] for i in range(len(log))):
        recall.decide(ask, 0, row.robot, row.step, row.observation, row.action)
        recall.record(row)

    np.testing.assert_array_equal(asked, widened(span, [log]).observation)


def test_a_takeover_a_new_episode_or_a_new_version_cancels_the_rest_of_a_chunk():
    recall, chunks = Recall(Span(1, 3), LINE), iter(np.float32([0, 1, 2]) + 10 * np.c_[:9])
    script = [*[(Mode.POLICY, 0)] * 4, (Mode.HUMAN, 0), (Mode.POLICY, 0), (Mode.POLICY, 1)]
    proposed = []

    for step, (mode, version) in [*enumerate(script), (0, (Mode.POLICY, 1))]:
        row = Steps.of_one_robot([0], [0], step=step, mode=mode)
        columns = row.robot, row.step, row.observation, row.action
        action, _ = recall.decide(lambda *_: (next(chunks)[None], np.zeros(1)), version, *columns)
        proposed.append(action.item())
        recall.record(row)

    assert proposed == [0, 1, 2, 10, 11, 20, 30, 40]


def test_a_chunk_of_discrete_actions_is_one_choice():
    span, spaces = Span(1, 3), Spaces(LINE.observation, Discrete(3, start=-1))
    chunks = np.float32(np.indices((3, 3, 3)).reshape(3, -1).T - 1)[..., None]

    choices = span.join_actions(spaces, chunks)

    assert sorted(choices.ravel()) == list(range(span.widen(spaces).choices))
    np.testing.assert_array_equal(span.split_actions(spaces, choices), chunks)


def test_a_history_of_pictures_is_more_cameras():
    eye = Box(0, 255, (16, 20, 3), np.uint8)
    spaces, span = Spaces(Dict(eye=eye, x=LINE.observation), LINE.action), Span(2, 1)
    seen = [{"eye": np.full(eye.shape, shade), "x": [x]} for shade, x in ((9, 5), (7, 2))]

    wide = span.join_observations(spaces, spaces.flatten_observations(seen)[None])

    assert span.widen(spaces).cameras == (eye.shape, eye.shape)
    assert wide[0].tolist() == [5, 3] + [9] * 960 + [7] * 960
