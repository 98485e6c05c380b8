// Sends the person's input, and keeps the rules that make it safe.

import { Gesture } from "./gesture.js";

const HEARTBEAT_MS = 50;
const CLAIM_MS = 1000;
const NO_SEAT = { robot: null, assignment: null, yours: false, movable: false, takeable: false };

export class Driver {
  mapping = null;
  /** Whether the person has moved this robot since it became theirs. */
  engaged = false;
  /** What their hands ask for now, or null. */
  action = null;
  #gesture = null;
  #seat = NO_SEAT;
  #claim = null;
  #handingBack = false;
  #sent = { at: -Infinity };
  #link;
  #screen;
  #devices;
  #ask;

  constructor({ link, screen, devices, ask }) {
    [this.#link, this.#screen, this.#devices, this.#ask] = [link, screen, devices, ask];
  }

  use(mapping) {
    this.mapping = mapping;
    this.#gesture = mapping && new Gesture(mapping);
    this.letGo();
  }

  /** Whether an input now would move the robot on the screen. */
  get usable() {
    const { yours, takeable, movable } = this.#seat;
    return Boolean(this.mapping && this.#screen.painted) && movable && (yours || takeable) && !this.#handingBack;
  }

  /** Say which robot is in front of the person, and what they may do with it. */
  sit(seat) {
    const before = this.#seat;
    this.#seat = seat;
    const changed = (key) => seat[key] !== before[key];
    const reassigned = changed("assignment") || changed("yours");
    if (reassigned) this.#handingBack = false;
    if (changed("robot") || changed("movable")) {
      this.letGo();
    } else if (reassigned) {
      // The input that took a robot goes on. Any other was not meant for this assignment.
      if (this.#claim && seat.yours) this.#claim = null;
      else this.letGo();
    }
  }

  /** From now on only fresh input counts. */
  letGo() {
    for (const device of this.#devices) device.forget();
    this.#gesture?.forget();
    [this.engaged, this.action, this.#claim] = [false, null, null];
  }

  async handBack() {
    this.letGo();
    this.pump();
    this.#handingBack = true;
    if (!(await this.#ask("hand_back"))) this.#handingBack = false;
  }

  /** Read the devices, and send what is due. */
  pump() {
    const now = performance.now();
    const view = this.#screen.painted;
    if (!this.usable) this.letGo();
    const { action, once } = this.usable ? this.#gesture.read(this.#held(), view.position, now) : { action: null };
    this.action = action;
    if (action && !this.#seat.yours && !this.#claim) this.#take();
    if (!view || this.#handingBack || !(this.#seat.yours || this.#claim)) return;
    this.engaged ||= action !== null;
    const sent = this.#sent;
    const isNews = once || String(action) !== String(sent.action) || view.tick !== sent.tick;
    if (!isNews && now - sent.at < HEARTBEAT_MS) return;
    const input = { type: "input", robot: view.robot, tick: view.tick, action, once };
    this.#link.send(input);
    this.#sent = { ...input, at: now };
  }

  #held() {
    const pulls = this.#devices.flatMap((device) => device.read(this.mapping.controls.aim));
    return new Map(pulls.filter(([name]) => this.mapping.inputs.has(name)));
  }

  // The input follows at once on the same socket, so a takeover waits for no round trip.
  async #take() {
    const claim = (this.#claim = {});
    const taken = await this.#ask("take", { robot: this.#seat.robot });
    setTimeout(() => this.#claim === claim && this.letGo(), taken ? CLAIM_MS : 0);
  }
}
