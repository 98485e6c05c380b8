// The buttons. A shortcut only clicks one, so it can do nothing that the screen does not offer.

import { byId, reveal, setAttributes, write } from "./dom.js";
import { standardButtonsDown } from "./gamepads.js";

const KEYS = {
  Enter: ["take", "hand-back"],
  Space: ["stop"],
  Escape: ["stop-all"],
  Backspace: ["discard"],
  KeyR: ["reset-done"],
  KeyP: ["success"],
  KeyN: ["failure"],
  KeyB: ["break"],
  Slash: ["open-help"],
};
const PAD = { Button0: "Enter", Button1: "Space", Button3: "KeyR" };

export const shortcuts = Object.fromEntries(
  Object.entries(KEYS).map(([key, ids]) => [key, () => ids.map(byId).find(({ hidden }) => !hidden)?.click()]),
);

export class Commands {
  #robot = null;
  #padButtons = [];
  #driver;

  constructor({ ask, driver, presence, changed }) {
    this.#driver = driver;
    // The robot holds from this moment, and not only once the server has answered.
    const handsOff = (type, keys, done) => {
      driver.letGo();
      ask(type, keys, done);
    };
    const actions = {
      take: () => ask("take", { robot: this.#robot }),
      "hand-back": () => driver.handBack(),
      "reset-done": () => handsOff("reset_done", { robot: this.#robot }),
      success: () => handsOff("outcome", { robot: this.#robot, success: true }, "Marked as a success."),
      failure: () => handsOff("outcome", { robot: this.#robot, success: false }, "Marked as a failure."),
      discard: () => handsOff("discard", {}, "Discarded. The fleet will not learn from that takeover."),
      stop: () => handsOff("stop", { robot: this.#robot }),
      lift: () => ask("lift", { robot: this.#robot }),
      "stop-all": () => handsOff("stop", { robot: null }),
      "lift-all": () => ask("lift", { robot: null }),
      break: () => (presence.onBreak = !presence.onBreak),
      "open-help": () => byId("help").showModal(),
    };
    for (const [id, act] of Object.entries(actions)) {
      byId(id).addEventListener("click", () => {
        act();
        changed();
      });
    }
  }

  show({ fleet, robot, yours, absence, onBreak }) {
    this.#robot = robot?.robot ?? null;
    const judgeable = robot && (yours || robot.driver === null) && !robot.failed;
    const enabled = {
      take: robot && robot.driver === null && !absence,
      success: judgeable,
      failure: judgeable,
      discard: fleet?.you.can_discard,
      stop: robot,
    };
    for (const [id, on] of Object.entries(enabled)) byId(id).toggleAttribute("disabled", !on);
    reveal(byId("take"), !yours);
    reveal(byId("hand-back"), yours);
    reveal(byId("reset-done"), yours && robot.failed);
    reveal(byId("lift"), robot?.stopped && !fleet.all_stopped);
    setAttributes(byId("break"), { "aria-pressed": onBreak });
    write(byId("break").firstChild, onBreak ? "Resume" : "Break");
  }

  pollGamepads() {
    const down = standardButtonsDown();
    const listening = document.hasFocus() && !document.querySelector("dialog[open]");
    for (const button of down) {
      const isFree = button in PAD && !this.#driver.mapping?.inputs.has(button);
      if (listening && isFree && !this.#padButtons.includes(button)) shortcuts[PAD[button]]();
    }
    this.#padButtons = down;
  }
}
