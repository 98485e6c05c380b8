// From named inputs to an action, by the task's controls. It knows no device and no socket.

import { clamp } from "./dom.js";

const LEAD_SECONDS = 0.5;
const NUDGE_SECONDS = 0.25;
const CENTRING = 3;

export const isKey = (name) => !/^(Pointer|Axis|Button|Pedal|Entry|Choice)/.test(name);

export class Mapping {
  #ramps = [];
  #target = null;

  constructor({ controls, action_low: low, action_high: high, action_names: names, positional }) {
    this.controls = controls;
    this.positional = Boolean(positional);
    // Each entry and choice is also an input by itself, which the gauges on the screen pull.
    this.axes = (controls.choices.length ? [] : low).map((_, entry) => {
      const axis = controls.axes.find((given) => given.entry === entry) ?? {};
      const middle = (low[entry] + high[entry]) / 2;
      return {
        name: axis.name || names?.[entry] || `action ${entry}`,
        low: low[entry],
        high: high[entry],
        rest: axis.rest ?? (low[entry] <= 0 && high[entry] >= 0 ? 0 : middle),
        less: [...(axis.less ?? []), `Entry${entry}-`],
        more: [...(axis.more ?? []), `Entry${entry}+`],
        keyStrength: axis.key_strength ?? 1,
        rampSeconds: controls.once ? 0 : (axis.ramp_seconds ?? 0),
      };
    });
    this.choices = controls.choices.map(({ value, name, inputs }) => ({
      value,
      name: name || `action ${value}`,
      inputs: [...inputs, `Choice${value}`],
    }));
    this.inputs = new Set([
      ...this.axes.flatMap(({ less, more }) => [...less, ...more]),
      ...this.choices.flatMap(({ inputs }) => inputs),
    ]);
  }

  /** Start the next gesture from rest, or from wherever the robot then is. */
  release() {
    this.#ramps = [];
    this.#target = null;
  }

  /** Return the action, or null for none. `held` maps inputs to strengths, the newest last. */
  action(held, seconds, position) {
    if (this.choices.length) return this.#choose(held);
    const pulls = this.axes.map((axis, entry) => this.#pull(axis, entry, held, seconds));
    if (this.positional) return this.#nudge(pulls, seconds, position);
    return this.axes.map(({ low, high, rest }, entry) => {
      const pull = pulls[entry];
      return clamp(rest + pull * (pull > 0 ? high - rest : rest - low), low, high);
    });
  }

  #choose(held) {
    let [best, most] = [null, 0.3];
    for (const [name, strength] of held) {
      const choice = this.choices.find(({ inputs }) => inputs.includes(name));
      if (choice && strength >= most) [best, most] = [[choice.value], strength];
    }
    return best;
  }

  #pull(axis, entry, held, seconds) {
    const net = (keys) => {
      const most = (names) => Math.max(0, ...names.map((name) => (isKey(name) === keys && held.get(name)) || 0));
      return most(axis.more) - most(axis.less);
    };
    const wanted = net(true) * axis.keyStrength;
    const now = this.#ramps[entry] ?? 0;
    // Like a steering wheel, it returns to the centre faster than it leaves.
    const haste = (wanted - now) * now < 0 ? CENTRING : 1;
    const stride = axis.rampSeconds ? (haste * axis.keyStrength * seconds) / axis.rampSeconds : Infinity;
    this.#ramps[entry] = clamp(wanted, now - stride, now + stride);
    return clamp(this.#ramps[entry] + net(false), -1, 1);
  }

  #nudge(pulls, seconds, position) {
    if (!position) return null;
    const from = this.#target ?? position;
    const span = this.controls.once && !this.#target ? NUDGE_SECONDS : seconds;
    this.#target = this.axes.map(({ low, high }, entry) => {
      const speed = (high - low) / this.controls.sweep_seconds;
      // Against an obstacle the target must not run on, to be lunged at when the robot comes free.
      const [here, lead] = [position[entry], speed * LEAD_SECONDS];
      return clamp(clamp(from[entry] + pulls[entry] * speed * span, here - lead, here + lead), low, high);
    });
    return this.#target;
  }
}
