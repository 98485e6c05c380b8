"""What "my last takeover" means, however it was split."""

import pytest
from live_bench import Bench, taken

from fleetlearn.client import wire
from fleetlearn.data.standing import Standing
from fleetlearn.data.steps import Mode
from fleetlearn.errors import FleetlearnError


def steer(bench, seat, desk, action, steps=3):
    bench.ask(desk, wire.Take(robot=seat.robot))
    bench.step(seat)
    for _ in range(steps):
        bench.press(desk, action, once=True)
        assert bench.step(seat) == action


def kept(bench):
    """Return the human actions that a learner would still get."""
    log = bench.log()
    discarded = Standing.of(bench.folder.events()).discarded(log)
    return set(log.action[(log.mode == Mode.HUMAN) & ~discarded, 0].tolist())


@pytest.mark.parametrize("split", ["hold", "lapse", "operator's link", "robot's link", "restart"])
def test_a_takeover_that_was_interrupted_goes_whole(bench, split):
    seat, desk = taken(bench)
    steer(bench, seat, desk, 0.5)
    bench.ask(desk, wire.HandBack())
    steer(bench, seat, desk, 1.0)
    bench.station.recorder.event("published", version=0)

    if split in ("hold", "lapse"):
        for _ in range(10 if split == "hold" else 60):
            bench.step(seat)
    elif split == "operator's link":
        bench.station.roster.withdraw(bench.station.core, desk, bench.now)
        desk = bench.desk()
    elif split == "robot's link":
        bench.station.dismiss(seat)
        seat = bench.seat()
    else:
        bench.step(seat)
        bench.log()
        bench = Bench(bench.folder.path)
        seat, desk = bench.seat(), bench.desk()
    steer(bench, seat, desk, -1.0)
    bench.ask(desk, wire.Discard())

    assert kept(bench) == {0.5}
    assert bench.station.recorder.standing.live is None


def test_what_someone_else_drove_in_between_stays(bench):
    (seat, first), second = taken(bench), bench.desk(1)
    for desk, action in (first, 0.5), (second, 1.0), (first, -1.0):
        steer(bench, seat, desk, action)
        bench.station.roster.withdraw(bench.station.core, desk, bench.now)

    bench.ask(first, wire.Discard())

    assert kept(bench) == {0.5, 1.0}


@pytest.mark.parametrize(
    ("steps", "marked", "left"),
    [(0, False, set()), (10, False, set()), (50, False, {1.0}), (10, True, {1.0})],
    ids=["stopped at once", "ran on", "drove a new episode", "ended it themselves"],
)
def test_running_on_past_an_episodes_end_does_not_hide_that_episode(bench, steps, marked, left):
    seat, desk = taken(bench)
    steer(bench, seat, desk, 1.0)
    if marked:
        bench.ask(desk, wire.Outcome(robot=0, success=True))
    bench.step(seat, ending="terminated")
    steer(bench, seat, desk, -1.0, steps)

    bench.ask(desk, wire.Discard())

    assert kept(bench) == left


def test_a_discard_is_not_offered_again_after_a_crash(bench):
    seat, desk = taken(bench)
    steer(bench, seat, desk, 1.0)
    bench.ask(desk, wire.Discard())

    restarted = Bench(bench.folder.path)

    with pytest.raises(FleetlearnError, match="no takeover"):
        restarted.ask(restarted.desk(), wire.Discard())
