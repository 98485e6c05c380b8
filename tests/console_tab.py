"""The console in a real browser, as a test's operator sees and works it."""

import json
import time

from live_fleet import until

# Keeps what passes over the socket, and plugs in a gamepad that a test can move.
_PROBE = """
window.probe = { sent: [], heard: {}, pads: [] };
navigator.getGamepads = () => probe.pads;
window.WebSocket = class extends WebSocket {
  constructor(...given) {
    super(...given);
    this.addEventListener("message", ({ data }) => {
      const message = JSON.parse(data);
      probe.heard[message.type] = message;
    });
  }
  send(text) {
    probe.sent.push(JSON.parse(text));
    super.send(text);
  }
};
"""
_READY = "#screen.drivable"
_RETRY_SECONDS = 2.0


def serve(rig, controls=None, **options):
    if controls:
        options["controls"] = rig.out.with_name("controls.json")
        options["controls"].write_text(json.dumps(controls))
    rig.serve(frozen=True, stall_seconds=0, **options)


class Tab:
    """On a busy machine the console rightly lets go of an input when it falls behind. So whatever
    drives is tried until it has had its effect."""

    def __init__(self, browser, link, **device):
        self.context = browser.new_context(**{"viewport": {"width": 900, "height": 600}} | device)
        self.context.set_default_timeout(120_000)
        self.context.add_init_script(_PROBE)
        self.page, self.faults = self.context.new_page(), []
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", self._note_breach)
        self.page.goto(link)
        self.keyboard, self.mouse = self.page.keyboard, self.page.mouse

    def heard(self, kind):
        return self.page.evaluate("kind => probe.heard[kind]", kind)

    def sent(self):
        return self.page.evaluate("probe.sent")

    def inputs(self, since=0):
        return [message for message in self.sent()[since:] if message["type"] == "input"]

    def actions(self, since=0):
        return [message["action"] for message in self.inputs(since) if message["action"]]

    def text(self, selector):
        return self.page.text_content(selector)

    def has(self, selector):
        return self.page.locator(selector).count() > 0

    def await_sign(self, kind):
        until(lambda: self.has(f"#stage[data-driver={kind}]"))

    def keep_trying(self, begin, effect, end=lambda: None):
        """Make a fresh gesture until it has its effect. It is then still held."""

        def attempt():
            until(lambda: self.has(_READY) or effect())
            begin()
            deadline = time.monotonic() + _RETRY_SECONDS
            until(lambda: effect() or time.monotonic() > deadline)
            if not (result := effect()):
                end()
            return result

        return until(attempt)

    def hold(self, key, effect):
        keys = self.keyboard
        return self.keep_trying(lambda: keys.down(key), effect, lambda: keys.up(key))

    def press(self, key, effect):
        return until(lambda: self.keyboard.press(key) or _soon(effect))

    def click(self, selector, effect):
        """Click where the button is, if it is there, as a person would."""

        def attempt():
            if self.page.is_visible(selector) and (
                box := self.page.locator(selector).bounding_box()
            ):
                self.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            return _soon(effect)

        return until(attempt)

    def middle_of(self, selector):
        box = self.page.locator(selector).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def set_gamepad(self, axes, pressed=(), mapping="standard"):
        buttons = [{"pressed": i in pressed, "value": int(i in pressed)} for i in range(16)]
        pad = {"index": 0, "connected": True, "mapping": mapping, "axes": axes, "buttons": buttons}
        # The console polls, so give it some turns in which to see this.
        script = "pad => { probe.pads = [pad]; return new Promise(go => setTimeout(go, 50)); }"
        self.page.evaluate(script, pad)

    def _note_breach(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)


def _soon(effect):
    deadline = time.monotonic() + _RETRY_SECONDS
    until(lambda: effect() or time.monotonic() > deadline)
    return effect()
