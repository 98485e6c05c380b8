// What a person's hands mean over time: a held action, a single step, coasting, or nothing.

import { isKey } from "./mapping.js";

const REPEAT_AFTER_MS = 220;
const LONGEST_COAST_MS = 5000;
const [STICK_PRESSED, STICK_RELEASED] = [0.7, 0.3];
const NOTHING = { action: null };

export class Gesture {
  #mapping;
  #pressed = new Set();
  #pressedAt = Infinity;
  #touchedAt = -Infinity;
  #readAt = 0;

  constructor(mapping) {
    this.#mapping = mapping;
  }

  forget() {
    this.#pressed.clear();
    this.#pressedAt = Infinity;
    this.#touchedAt = -Infinity;
    this.#mapping.release();
  }

  /** Return `{action, once}` for the inputs that are held now. */
  read(held, position, now) {
    const seconds = Math.min(now - this.#readAt, 100) / 1000;
    this.#readAt = now;
    const { coast, once, repeat } = this.#mapping.controls;
    const act = () => this.#mapping.action(held, seconds, position);
    if (held.size) this.#touchedAt = now;
    if (once) {
      if (this.#isNewPress(held)) {
        this.#pressedAt = now;
        this.#mapping.release();
        return { action: act(), once: true };
      }
      const repeating = repeat && this.#pressed.size && now - this.#pressedAt > REPEAT_AFTER_MS;
      return repeating ? { action: act() } : NOTHING;
    }
    // Coasting ends, or a person who has walked off would go on teaching the robot to idle.
    if (held.size || (coast && now - this.#touchedAt < LONGEST_COAST_MS)) return { action: act() };
    this.#mapping.release();
    return NOTHING;
  }

  #isNewPress(held) {
    // The two directions of one stick or pointer make one press between them.
    const tilts = new Map();
    for (const [name, strength] of held) {
      const device = name.match(/^(Axis|Pointer|Entry)/)?.[0] ?? name;
      const direct = isKey(name) || device === "Entry" || (device === "Pointer" && this.#mapping.controls.aim);
      tilts.set(device, Math.hypot(tilts.get(device) ?? 0, direct ? 1 : strength));
    }
    const before = this.#pressed;
    const firm = ([device, tilt]) => tilt > (before.has(device) ? STICK_RELEASED : STICK_PRESSED);
    this.#pressed = new Set([...tilts].filter(firm).map(([device]) => device));
    return [...this.#pressed].some((device) => !before.has(device));
  }
}
