"""From a person's keys to a better policy."""

from dataclasses import replace

from live_fleet import IIFL, logged, until
from tiny_runs import BC

from fleetlearn.data.steps import Mode

STATE = "[probe.heard.fleet, probe.heard.view, document.querySelector('figure strong').textContent]"


def key_for(x, y):
    """The upper route of the maze, and then the middle of the corridor."""
    if x == 2 and y < 3:
        return "ArrowUp"
    if x == 8 and y:
        return "ArrowDown" if y > 0 else "ArrowUp"
    return "ArrowRight" if x < 8 or y == 0 else "KeyC" if y > 0 else "KeyE"


def test_an_operator_teaches_the_maze_from_the_keyboard_and_then_picks_versions(rig, open_tab):
    rounds = {"first_updates": 3000, "updates": 3000, "burst": 200, "learning_rate": 1e-2}
    cloning = replace(BC, schedule=replace(IIFL.schedule, **rounds))
    rig.serve(task="maze-calm", robots=2, hz=25, method=cloning, stall_seconds=0.5)
    tab, answered = open_tab(), {}
    until(lambda: tab.has("#screen.drivable"))
    assert tab.text("[data-series=unaided_success] strong") == "–"

    def taught():
        fleet, view, score = tab.page.evaluate(STATE)
        robot, enough = view["robot"], len(fleet["versions"]) >= 2
        if fleet["you"]["robot"] is None and not enough:
            tab.page.evaluate("document.getElementById('take').click()")
        # The last press has shown its effect two views later.
        elif fleet["you"]["robot"] == robot and view["tick"] >= answered.get(robot, -2) + 2:
            tab.keyboard.press(key_for(*view["observation"]))
            answered[robot] = tab.page.evaluate("probe.heard.view.tick")
        return enough and score not in ("–", "0%")

    until(taught, seconds=900)

    def versions():
        return [tab.heard("fleet")[key] for key in ("live", "pinned")]

    tab.page.click("#roll-back")
    until(lambda: versions()[1] is not None and tab.has("#versions [data-state=pinned]"))
    tab.page.click("#unpin")
    until(lambda: versions()[1] is None)
    tab.page.click("#versions [data-version='0']")
    until(lambda: versions() == [0, 0])
    rig.close()
    log = logged(rig.out)
    assert log.success[log.mode == Mode.POLICY].max() == 1
