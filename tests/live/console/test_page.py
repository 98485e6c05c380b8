"""The buttons, names and the link to the server."""

from console_tab import serve
from live_fleet import OWN_POLICY, events, until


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
    tab.hold("ArrowRight", arm.is_driven(action=[1]))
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

    tab.hold("ArrowRight", rig.arm().is_driven(action=[1]))
