"""The policy's part in a live step: batches, history and chunks."""

import numpy as np
import pytest
from live_bench import SPACES, Bench

from fleetlearn.client import wire
from fleetlearn.live.pilot import Pilot
from fleetlearn.policies.span import Span
from fleetlearn.policies.version import noise_for

RAMP = np.float32([0, 0.01, 0.02, 0.03])


class Echo:
    """A policy whose chunk is a ramp up from what it sees."""

    number, threshold = 0, np.inf

    def __init__(self):
        self.asked = []

    def decide(self, observations, previous, noise):
        self.asked.append(observations)
        return observations[:, :1] + RAMP[: previous.shape[1]], np.zeros(len(noise))


@pytest.fixture
def bench(tmp_path):
    span = Span(history=2, chunk=4)
    bench = Bench(tmp_path, span)
    bench.station.pilot = Pilot.warmed_up(Echo(), span.widen(SPACES), trained=True)
    return bench


def follow(bench, seat, *observations):
    return [bench.step(seat, seen, proposal=None) for seen in observations]


def test_a_chunk_is_followed_to_its_end_and_a_decision_sees_the_history(bench):
    actions = follow(bench, bench.seat(), 0.1, 0.2, 0.3, 0.4, 0.7)

    assert actions == [0.1, 0.11, 0.12, 0.13, 0.7]
    assert bench.station.pilot.policy.asked[-1][0] == pytest.approx([0.7, 0.7 - 0.4])


@pytest.mark.parametrize("interruption", ["takeover", "stop", "late command", "reconnection"])
def test_an_interruption_cancels_the_rest_of_a_chunk(bench, interruption):
    seat, desk = bench.seat(), bench.desk()
    assert follow(bench, seat, 0.1, 0.2) == [0.1, 0.11]

    if interruption == "takeover":
        bench.ask(desk, wire.Take(robot=0))
        bench.press(desk, -1.0, once=True)
        assert follow(bench, seat, 0.3) == [-1.0]
        bench.ask(desk, wire.HandBack())
    elif interruption == "stop":
        bench.station.recorder.event("stopped", robot=0)
        assert follow(bench, seat, 0.3) == [None]
        bench.station.recorder.event("lifted", robot=0)
    elif interruption == "reconnection":
        bench.station.dismiss(seat)
        seat = bench.seat()

    assert bench.step(seat, 0.5, proposal=None, executed=interruption != "late command") == 0.5
    assert follow(bench, seat, 0.6) == [0.51]


def test_any_number_of_robots_is_answered_in_order_by_the_compiled_batch_sizes():
    pilot = Pilot.warmed_up(Echo(), SPACES, trained=True)
    compiled = set(map(len, pilot.policy.asked))

    for count in range(1, 100):
        seen = np.arange(count, dtype=np.float32)[:, None]
        actions, _ = pilot.decide(seen, seen, noise=noise_for(range(count), range(count)))
        np.testing.assert_array_equal(actions, seen)

    assert set(map(len, pilot.policy.asked)) == compiled
