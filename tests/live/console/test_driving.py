"""Keys, pointers, fingers, gamepads and pedals."""

import base64
import io
from dataclasses import replace

import numpy as np
from console_tab import serve
from gymnasium.spaces import Box, Discrete
from live_fleet import IIFL, OWN_POLICY, logged, until
from PIL import Image

from fleetlearn.data.steps import Mode

PLANE = {"action_space": Box(-1, 1, (2,))}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


def test_where_people_watch_any_input_takes_over_and_coasts_until_handed_back(rig, open_tab):
    axis = {"entry": 0, "more": ["ArrowUp"], "key_strength": 0.5, "ramp_seconds": 0.3}
    serve(rig, {"axes": [axis], "coast": True}, method=replace(IIFL, watched=True))
    arm, tab = rig.arm(extras=OWN_POLICY), open_tab()
    tab.await_sign("policy")

    tab.hold("ArrowUp", arm.is_driven(action=[0.5]))

    kinds = [message["type"] for message in tab.sent()]
    assert kinds.index("take") < kinds.index("input")
    ramp = [pull for (pull,) in tab.actions()]
    assert ramp[0] < 0.5
    assert any(0 < pull < 0.5 for pull in ramp)
    tab.keyboard.up("ArrowUp")
    tab.keep_trying(lambda: tab.keyboard.press("ArrowUp", delay=50), arm.is_driven(action=[0]))
    tab.press("Enter", lambda: arm.commands[-1].mode == "policy")
    # On a slow machine, Enter may have been pressed again and taken the robot once more.
    kinds = [m["type"] for m in tab.sent() if m["type"] in ("input", "hand_back", "take")]
    assert kinds[kinds.index("hand_back") + 1 :][:1] != ["input"]


def test_a_position_is_nudged_from_where_the_robot_is(rig, open_tab):
    serve(rig)
    arm = rig.arm(**PLANE, handover_speed=[9, 9], extras={"position": [0.6, -0.8]})
    tab = open_tab()

    tab.hold("ArrowLeft", lambda: any(x < 0.4 for x, _ in arm.driven()))

    asked = np.array(tab.actions())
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

    tab.keep_trying(
        lambda: drag("#screen", 40, -40), arm.is_driven(action=[0.5, 0.5]), tab.mouse.up
    )
    tab.mouse.up()
    tab.keep_trying(
        lambda: drag(".track >> nth=0", -150, 0), arm.is_driven(action=[-1, 0]), tab.mouse.up
    )
    tab.mouse.up()

    since = len(tab.sent())
    tab.set_gamepad([1, 0.1])
    until(lambda: len(tab.inputs(since)) > 5)
    assert not tab.actions(since), "A stick that was never at rest must not count."
    tab.keep_trying(
        lambda: [tab.set_gamepad([0.05, y]) for y in (0, 1)], arm.is_driven(action=[0, -1])
    )
    tab.set_gamepad([0, 0], pressed=[1])
    tab.await_sign("stopped")


def test_a_pedal_picks_a_choice_from_a_users_own_controls(rig, open_tab):
    serve(rig, {"choices": [{"value": 2, "name": "<b>Go</b>", "inputs": ["Pedal1"]}]})
    arm, tab = rig.arm(action_space=Discrete(3)), open_tab()

    tab.keep_trying(
        lambda: [tab.set_gamepad([0, y], mapping="") for y in (1, -1)], arm.is_driven(action=[2])
    )

    assert tab.text(".choice") == "<b>Go</b>"


def test_on_a_phone_one_tap_is_one_push_of_the_cube_towards_it(rig, open_tab):
    serve(rig, task="block-push", robots=1)
    tab = open_tab(**PHONE)

    until(lambda: tab.has("#screen.drivable"))
    jpeg = base64.b64decode(tab.heard("view")["image"])
    picture = np.array(Image.open(io.BytesIO(jpeg)), int)
    # The obstacle is in the middle of the picture, and the cube is never near it.
    x, y = tab.middle_of("#screen")
    tab.keep_trying(lambda: tab.page.touchscreen.tap(x, y), lambda: tab.heard("view")["action"])

    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(message.get("once") for message in tab.inputs() if message["action"])
    tapped = tab.actions()
    rig.close()
    log = logged(rig.out)
    pushed = log[log.mode == Mode.HUMAN]
    assert 1 <= len(pushed) <= len(tapped)
    rows, columns = np.nonzero(picture[..., 2] > picture[..., 1] + 80)
    inwards = np.array([127.5 - columns.mean(), rows.mean() - 127.5])
    assert pushed.action[0] @ inwards > 0.98 * np.linalg.norm(inwards)
