// A mouse or a finger on the large view: a joystick, or an aim from a thing in the picture.

import { byId, setAttributes } from "./dom.js";

const STICK_PIXELS = 80;

export class Pointer {
  #screen;
  #place = null;
  #press = null;

  constructor(screen, changed) {
    this.#screen = screen;
    const area = byId("screen");
    const follow = (event) => {
      const box = area.getBoundingClientRect();
      this.#place = { x: event.clientX - box.left, y: event.clientY - box.top };
    };
    area.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      area.setPointerCapture(event.pointerId);
      follow(event);
      this.#press = this.#place;
      changed();
    });
    area.addEventListener("pointermove", (event) => event.isPrimary && follow(event));
    for (const type of ["pointerup", "pointercancel", "pointerleave", "contextmenu"]) {
      area.addEventListener(type, (event) => {
        if (type === "contextmenu" && this.#press) return event.preventDefault();
        if (event.isPrimary === false) return;
        this.#press = null;
        if (type !== "pointerup") this.#place = null;
        changed();
      });
    }
  }

  read(aim) {
    const pull = this.#press && this.#pull(aim);
    if (!pull) return [];
    const sides = { PointerLeft: -pull.x, PointerRight: pull.x, PointerUp: -pull.y, PointerDown: pull.y };
    return Object.entries(sides).filter(([, strength]) => strength > 0);
  }

  forget() {
    this.#press = null;
  }

  /** Show what the pointer does, or with an aim what a press would do. */
  drawGuide(aim, usable) {
    const pull = usable && (this.#press || aim) && this.#place && this.#pull(aim);
    const guide = byId("guide");
    guide.classList.toggle("shown", Boolean(pull));
    if (!pull) return;
    const { from, reach } = pull;
    const [x, y] = [from.x + pull.x * reach, from.y + pull.y * reach];
    const [ring, line, tip] = guide.children;
    setAttributes(ring, { cx: from.x, cy: from.y, r: reach });
    setAttributes(line, { x1: from.x, y1: from.y, x2: x, y2: y });
    setAttributes(tip, { cx: x, cy: y });
  }

  #pull(aim) {
    // A thing that cannot be found gives no pull at all, rather than a guess.
    const from = aim ? this.#screen.locate(aim.colour) : this.#press;
    if (!from) return null;
    const reach = aim ? aim.reach * from.pictureWidth : STICK_PIXELS;
    const [x, y] = [this.#place.x - from.x, this.#place.y - from.y];
    const distance = Math.hypot(x, y);
    // On the thing itself, the pointer has arrived.
    const scale = distance <= (from.radius ?? 2) ? 0 : 1 / Math.max(distance, reach);
    return { x: x * scale, y: y * scale, from, reach };
  }
}
