// Whether a person is really looking at this page.

import { byId } from "./dom.js";

const FROZEN_MS = 1000;

export class Presence {
  onBreak = false;
  #focused = document.hasFocus();
  #leaving = false;
  #frameAskedAt = null;

  constructor(changed) {
    const on = (target, type, note) =>
      target.addEventListener(type, () => {
        note();
        changed();
      });
    on(window, "blur", () => (this.#focused = false));
    on(window, "focus", () => (this.#focused = true));
    on(window, "pagehide", () => (this.#leaving = true));
    on(window, "pageshow", () => (this.#leaving = false));
    on(document, "visibilitychange", () => (this.#frameAskedAt = null));
    // A phone may show a page without ever saying that it has the focus.
    on(window, "pointerup", () => (this.#focused = true));
    setInterval(() => this.#askForFrame(), 200);
  }

  /** Why the person is away, or null if they are here. */
  get absence() {
    if (this.onBreak) return "You are on a break. Press B or the button to come back.";
    if (!this.#focused || this.#leaving || document.hidden) return "You are away. Click here to come back.";
    if (byId("help").open) return "You are away while the help is open.";
    const frozen = this.#frameAskedAt !== null && performance.now() - this.#frameAskedAt > FROZEN_MS;
    return frozen ? "This screen has stopped drawing." : null;
  }

  // Without this, a page that no longer paints would be handed one robot after another.
  #askForFrame() {
    if (this.#frameAskedAt !== null) return;
    this.#frameAskedAt = performance.now();
    requestAnimationFrame(() => (this.#frameAskedAt = null));
  }
}
