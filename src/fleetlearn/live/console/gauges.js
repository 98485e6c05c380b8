// A gauge for each entry of the action, or a button for each choice. Both also drive.

import { byId, clamp, figure, make, write } from "./dom.js";

export class Gauges {
  #mapping = null;
  #pulls = new Map();
  #shown = null;
  #changed;

  constructor(changed) {
    this.#changed = changed;
  }

  build(mapping) {
    [this.#mapping, this.#shown] = [mapping, null];
    const axes = mapping?.axes.map((axis, entry) => this.#gauge(axis, entry)) ?? [];
    const choices = mapping?.choices.map((choice) => this.#button(choice)) ?? [];
    byId("gauges").replaceChildren(...axes, ...choices);
  }

  read() {
    return [...this.#pulls.values()];
  }

  forget() {
    this.#pulls.clear();
  }

  show(action) {
    if (!this.#mapping || String(action) === this.#shown) return;
    this.#shown = String(action);
    const elements = byId("gauges").children;
    this.#mapping.choices.forEach(({ value }, i) => elements[i].classList.toggle("chosen", action?.[0] === value));
    this.#mapping.axes.forEach((axis, entry) => {
      const [, track, output] = elements[entry].children;
      const [from, to] = [this.#pivot(axis), share(axis, action?.[entry] ?? axis.rest)];
      track.style.setProperty("--from", action ? Math.min(from, to) : from);
      track.style.setProperty("--to", action ? Math.max(from, to) : from);
      const negligible = Math.abs(action?.[entry]) < (axis.high - axis.low) / 200;
      write(output, figure(negligible ? 0 : action?.[entry]));
    });
  }

  #pivot(axis) {
    return this.#mapping.positional ? 0.5 : share(axis, axis.rest);
  }

  #gauge(axis, entry) {
    // Steering to the left is often positive, and its bar should still go left.
    axis.mirrored = axis.more.includes("ArrowLeft");
    const track = make("div", "track", make("i"));
    this.#hold(track, (event) => {
      const box = track.getBoundingClientRect();
      const pivot = this.#pivot(axis);
      const offset = clamp((event.clientX - box.left) / box.width, 0, 1) - pivot;
      const strength = offset && Math.abs(offset) / (offset > 0 ? 1 - pivot : pivot);
      return [`Entry${entry}${offset > 0 !== axis.mirrored ? "+" : "-"}`, strength];
    });
    return make("div", "gauge", make("span", "", axis.name), track, make("output"));
  }

  #button({ name, value }) {
    const button = make("button", "choice", name);
    button.tabIndex = -1;
    this.#hold(button, () => [`Choice${value}`, 1]);
    return button;
  }

  #hold(element, pullOf) {
    element.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      element.setPointerCapture(event.pointerId);
      this.#pulls.set(event.pointerId, pullOf(event));
      this.#changed();
    });
    element.addEventListener("pointermove", (event) => {
      if (this.#pulls.has(event.pointerId)) this.#pulls.set(event.pointerId, pullOf(event));
    });
    element.addEventListener("contextmenu", (event) => event.preventDefault());
    for (const type of ["pointerup", "pointercancel"]) {
      element.addEventListener(type, (event) => {
        this.#pulls.delete(event.pointerId);
        this.#changed();
      });
    }
  }
}

/** How far along its track a value lies. */
function share({ low, high, mirrored }, value) {
  const part = high > low ? clamp((value - low) / (high - low), 0, 1) : 0.5;
  return mirrored ? 1 - part : part;
}
