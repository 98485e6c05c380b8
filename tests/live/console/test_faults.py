"""A person who is not really there moves no robot."""

import io

import pytest
from console_tab import serve
from live_fleet import OWN_POLICY, until
from PIL import Image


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
    tab.hold("ArrowRight", arm.is_driven(action=[1]))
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
    tab.hold("ArrowRight", arm.is_driven(action=[1]))

    tab.page.evaluate("() => { createImageBitmap = () => Promise.reject(new Error()); }")

    last_good = tab.heard("view")["tick"]
    until(arm.holds)
    assert max(message["tick"] for message in tab.inputs()) <= last_good


def test_letting_go_holds_and_a_key_held_from_the_last_robot_does_nothing(rig, open_tab):
    serve(rig)
    arm, tab = rig.arm(), open_tab()
    tab.hold("ArrowLeft", arm.is_driven(action=[-1]))
    tab.keyboard.up("ArrowLeft")
    assert tab.inputs()[-1]["action"] is None
    tab.hold("ArrowRight", arm.is_driven(action=[1]))
    assignment = tab.heard("fleet")["you"]["assignment"]

    arm.to_report = {"ending": "terminated"}

    until(lambda: tab.heard("fleet")["you"]["assignment"] > assignment)
    tab.await_sign("yours")
    since = len(tab.sent())
    tab.keyboard.down("ArrowRight")  # A repeat, as the key was never released.
    until(lambda: len(tab.inputs(since)) > 5)
    assert not tab.actions(since)
    assert arm.holds()
