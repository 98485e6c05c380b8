"""The console in Chromium, against the real server and real robots."""

import base64
import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from console_tab import Tab
from gymnasium.spaces import Box, Discrete
from live_fleet import IIFL, events, logged, until
from PIL import Image
from playwright.sync_api import sync_playwright
from tiny_runs import BC

from fleetlearn.data.steps import Mode

OWN_POLICY = {"proposal": [0.25]}
PLANE = {"action_space": Box(-1, 1, (2,))}
STATE = "[probe.heard.fleet, probe.heard.view, document.querySelector('figure strong').textContent]"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium: apt install chromium"
    with sync_playwright() as playwright:
        # A machine without a GPU would emulate one, which takes more time than all else here.
        flags = ["--disable-background-networking", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def open_tab(browser, rig):
    tabs = []

    def open_one(name="first", link=None, **device):
        tabs.append(Tab(browser, link or rig.server.link(name), **device))
        return tabs[-1]

    yield open_one
    for tab in tabs:
        tab.context.close()
    assert not [fault for tab in tabs for fault in tab.faults]


def serve(rig, controls=None, **options):
    if controls:
        options["controls"] = rig.out.with_name("controls.json")
        options["controls"].write_text(json.dumps(controls))
    rig.serve(frozen=True, stall_seconds=0, **options)


def moves(arm):
    return [np.ravel(c.action).tolist() for c in arm.commands if c.mode == "human"]


def did(arm, action):
    """Return a condition: that a person has made the arm do this since now."""
    first = len(moves(arm))
    return lambda: any(np.allclose(move, action, atol=0.03) for move in moves(arm)[first:])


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


def test_two_operators_never_get_one_robot(rig, open_tab):
    serve(rig)
    arm = rig.arm(hz=5)
    tabs = {name: open_tab(name) for name in ("first", "second")}

    def one_drives_and_one_watches():
        for driver, onlooker in (("first", "second"), ("second", "first")):
            fleet = tabs[onlooker].heard("fleet")
            assert not fleet or sum(one["robot"] == 0 for one in fleet["operators"]) <= 1
            if tabs[onlooker].text("#driver") == f"{driver} is driving":
                return tabs[onlooker].page.is_disabled("#take")
        return False

    until(one_drives_and_one_watches)
    rig.arm("other", hz=5)

    until(lambda: {tab.page.title() for tab in tabs.values()} == {
        f"▶ Your robot: {name} · fleetlearn" for name in ("arm", "other")
    })  # fmt: skip
    assert arm.holds()


FAULTS = {
    "closed tab": lambda tab: tab.page.close(),
    # Under automation, every page believes that it is in front.
    "lost focus": lambda tab: tab.page.evaluate("dispatchEvent(new Event('blur'))"),
    "hidden tab": lambda tab: tab.page.evaluate(
        "Object.defineProperty(document, 'hidden', { value: true });"
        "document.dispatchEvent(new Event('visibilitychange'))"
    ),
    "frozen picture": lambda tab: tab.page.evaluate("() => { requestAnimationFrame = () => 0; }"),
    "break": lambda tab: tab.keyboard.press("KeyB"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_the_robot_and_puts_it_back_in_the_queue(rig, open_tab, fault):
    serve(rig)
    arm, tab = rig.arm(extras=OWN_POLICY | {"wants_help": True}), open_tab()
    tab.hold("ArrowRight", did(arm, [1]))
    arm.extras = OWN_POLICY

    FAULTS[fault](tab)

    second = rig.operator("second")
    until(
        lambda: (
            not any(one["present"] for one in second.fleet["operators"] if one["name"] == "first")
        )
    )
    until(lambda: second.robot == 0)
    assert arm.holds()


def test_a_picture_that_cannot_be_painted_is_never_answered(rig, open_tab):
    serve(rig)
    good = io.BytesIO()
    Image.new("RGB", (32, 32), "teal").save(good, "jpeg")
    arm, tab = rig.arm(extras={"frame": good.getvalue()}), open_tab()
    tab.hold("ArrowRight", did(arm, [1]))

    tab.page.evaluate("() => { createImageBitmap = () => Promise.reject(new Error()); }")

    last_good = tab.heard("view")["tick"]
    until(arm.holds)
    assert max(message["tick"] for message in tab.inputs()) <= last_good


def test_letting_go_holds_and_a_key_held_from_the_last_robot_does_nothing(rig, open_tab):
    serve(rig)
    arm, tab = rig.arm(), open_tab()
    tab.hold("ArrowLeft", did(arm, [-1]))
    tab.keyboard.up("ArrowLeft")
    assert tab.inputs()[-1]["action"] is None
    tab.hold("ArrowRight", did(arm, [1]))
    assignment = tab.heard("fleet")["you"]["assignment"]

    arm.to_report = {"ending": "terminated"}

    until(lambda: tab.heard("fleet")["you"]["assignment"] > assignment)
    tab.await_sign("yours")
    since = len(tab.sent())
    tab.keyboard.down("ArrowRight")  # A repeat, as the key was never released.
    until(lambda: len(tab.inputs(since)) > 5)
    assert not any(message["action"] for message in tab.inputs(since))
    assert arm.holds()


def test_where_people_watch_any_input_takes_over_and_coasts_until_handed_back(rig, open_tab):
    axis = {"entry": 0, "more": ["ArrowUp"], "key_strength": 0.5, "ramp_seconds": 0.3}
    serve(rig, {"axes": [axis], "coast": True}, method=replace(IIFL, watched=True))
    arm, tab = rig.arm(extras=OWN_POLICY), open_tab()
    tab.await_sign("policy")

    tab.hold("ArrowUp", did(arm, [0.5]))

    kinds = [message["type"] for message in tab.sent()]
    assert kinds.index("take") < kinds.index("input")
    assert 0 < tab.inputs()[0]["action"][0] < 0.5
    tab.keyboard.up("ArrowUp")
    tab.keep_trying(lambda: tab.keyboard.press("ArrowUp", delay=50), did(arm, [0]))
    tab.press("Enter", lambda: arm.commands[-1].mode == "policy")
    kinds = [message["type"] for message in tab.sent()]
    assert [kind for kind in kinds if kind in ("input", "hand_back")][-1] == "hand_back"


def test_a_position_is_nudged_from_where_the_robot_is(rig, open_tab):
    serve(rig)
    arm = rig.arm(**PLANE, handover_speed=[9, 9], extras={"position": [0.6, -0.8]})
    tab = open_tab()

    tab.hold("ArrowLeft", lambda: any(x < 0.4 for x, _ in moves(arm)))

    asked = np.array([message["action"] for message in tab.inputs() if message["action"]])
    np.testing.assert_allclose(asked[0], [0.6, -0.8], atol=0.051)
    np.testing.assert_allclose(asked[:, 1], -0.8, atol=1e-6)
    # This arm never moves, and its target does not run away from it.
    assert asked[:, 0].min() > 0.349


def test_a_pointer_a_gauge_and_a_gamepad_all_drive(rig, open_tab):
    serve(rig)
    arm, tab = rig.arm(**PLANE), open_tab()
    until(lambda: tab.has("#readings li"))

    def drag(selector, right, down):
        x, y = tab.middle_of(selector)
        tab.mouse.move(x, y)
        tab.mouse.down()
        tab.mouse.move(x + right, y + down)

    tab.keep_trying(lambda: drag("#screen", 40, -40), did(arm, [0.5, 0.5]), tab.mouse.up)
    tab.mouse.up()
    tab.keep_trying(lambda: drag(".track >> nth=0", -150, 0), did(arm, [-1, 0]), tab.mouse.up)
    tab.mouse.up()

    tab.set_gamepad([1, 0.1])
    until(arm.holds)
    assert arm.holds(), "A stick that was never at rest must not count."
    tab.keep_trying(lambda: [tab.set_gamepad([0.05, y]) for y in (0, 1)], did(arm, [0, -1]))
    tab.set_gamepad([0, 0], pressed=[1])
    tab.await_sign("stopped")


def test_a_pedal_picks_a_choice_from_a_users_own_controls(rig, open_tab):
    serve(rig, {"choices": [{"value": 2, "name": "<b>Go</b>", "inputs": ["Pedal1"]}]})
    arm, tab = rig.arm(action_space=Discrete(3)), open_tab()

    tab.keep_trying(lambda: [tab.set_gamepad([0, y], mapping="") for y in (1, -1)], did(arm, [2]))

    assert tab.text(".choice") == "<b>Go</b>"


def test_on_a_phone_one_tap_is_one_push_of_the_cube_towards_it(rig, open_tab):
    serve(rig, task="block-push", robots=1)
    tab = open_tab(**PHONE)

    def pushes():
        return [message["action"] for message in tab.inputs() if message["action"]]

    until(lambda: tab.has("#screen.drivable"))
    jpeg = base64.b64decode(tab.heard("view")["image"])
    picture = np.array(Image.open(io.BytesIO(jpeg)), int)
    # The obstacle is in the middle of the picture, and the cube is never near it.
    x, y = tab.middle_of("#screen")
    tab.keep_trying(lambda: tab.page.touchscreen.tap(x, y), lambda: tab.heard("view")["action"])

    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(message.get("once") for message in tab.inputs() if message["action"])
    tapped = pushes()
    rig.close()
    log = logged(rig.out)
    pushed = log[log.mode == Mode.HUMAN]
    assert 1 <= len(pushed) <= len(tapped)
    rows, columns = np.nonzero(picture[..., 2] > picture[..., 1] + 80)
    inwards = np.array([127.5 - columns.mean(), rows.mean() - 127.5])
    assert pushed.action[0] @ inwards > 0.98 * np.linalg.norm(inwards)


def test_the_buttons(rig, open_tab):
    serve(rig)
    arm, tab = rig.arm(extras=OWN_POLICY), open_tab()
    tab.await_sign("policy")

    def recorded(kind, **keys):
        return lambda: any(keys.items() <= event.items() for event in events(rig.out, kind))

    tab.page.click("#stop")
    tab.await_sign("stopped")
    assert arm.holds()
    tab.page.click("#lift")
    arm.await_mode("policy")
    tab.keyboard.press("Escape")
    tab.await_sign("stopped")
    assert arm.holds()
    tab.page.click("#lift-all")
    tab.await_sign("policy")

    tab.click("#take", lambda: tab.has("#stage[data-driver=yours]"))
    tab.hold("ArrowRight", did(arm, [1]))
    tab.keyboard.up("ArrowRight")
    tab.click("#discard", recorded("discarded"))
    tab.click("#success", recorded("outcome", success=True))
    until(lambda: any(command.reset for command in arm.commands))
    tab.click("#failure", recorded("outcome", success=False))
    tab.await_sign("reset")
    since = len(arm.commands)
    tab.click("#reset-done", lambda: any(command.reset for command in arm.commands[since:]))

    tab.page.click("#open-help")
    assert "←" in tab.text("#bindings")
    until(lambda: not tab.heard("fleet")["you"]["present"])
    tab.keyboard.press("Escape")
    until(lambda: tab.heard("fleet")["you"]["present"])
    assert not tab.heard("fleet")["all_stopped"]


def test_names_stay_text_and_the_token_leaves_the_address_but_survives_a_reload(rig, open_tab):
    serve(rig)
    name = "<img src=x onerror=alert(1)>"
    rig.arm(name, action_names=[name])
    tab = open_tab(name)

    tab.page.reload()

    for place in ("#robot", ".tile .name", "#link", "#operators", ".gauge", "#bindings"):
        until(lambda place=place: name in tab.text(place))
    assert tab.page.locator("img").count() == 1, "That is the logo."
    assert tab.page.url == f"{rig.url}/"


def test_a_refusal_shows_its_reason_and_a_lost_server_is_found_again(rig, open_tab):
    serve(rig)
    link = rig.server.link("first")
    tab = open_tab(link=f"{rig.url}/#token=wrong")
    reason = until(lambda: tab.heard("refused"))["reason"]
    until(lambda: tab.text("#refusal") == reason)
    tab.page.fill("#token", link)
    tab.keyboard.press("Enter")
    until(lambda: tab.text("#link") == "first")

    rig.close()
    until(lambda: tab.text("#driver") == "No link to the server")
    serve(rig, resume=True, port=None)

    tab.hold("ArrowRight", did(rig.arm(), [1]))
