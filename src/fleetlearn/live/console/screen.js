// The large view. It alone knows which view has really been painted.

import { byId, make, figure, write } from "./dom.js";
import { decode, locate } from "./pictures.js";

export class Screen {
  /** The view that is on the screen, or null. */
  painted = null;
  #robot = null;
  #waiting = null;
  #busy = false;
  #spot;
  #ranges = [];
  #canvas = byId("picture");
  #context = this.#canvas.getContext("2d", { alpha: false, willReadFrequently: true });
  #onPainted;

  constructor(onPainted) {
    this.#onPainted = onPainted;
  }

  /** Show this robot from now on. Another's picture must never stand under its name. */
  turnTo(robot) {
    if (robot === this.#robot) return;
    this.#robot = robot;
    this.painted = null;
    this.#canvas.hidden = byId("readings").hidden = true;
    this.#paintNewest();
  }

  offer(view) {
    // Kept even if it is another robot's, as it may come just before the assignment does.
    this.#waiting = view;
    this.#paintNewest();
  }

  /** Where the thing of this colour is on the screen, in CSS pixels, or null. */
  locate(colour) {
    if (!this.painted?.image) return null;
    const { width, height } = this.#canvas;
    if (this.#spot === undefined) this.#spot = locate(this.#context.getImageData(0, 0, width, height), colour);
    if (!this.#spot) return null;
    const { clientWidth, clientHeight } = this.#canvas;
    const scale = Math.min(clientWidth / width, clientHeight / height);
    return {
      x: clientWidth / 2 + (this.#spot.x - width / 2) * scale,
      y: clientHeight / 2 + (this.#spot.y - height / 2) * scale,
      radius: this.#spot.radius * scale,
      pictureWidth: width * scale,
    };
  }

  // One view at a time, and always the newest: a slow machine skips views and never falls behind.
  async #paintNewest() {
    if (this.#busy || !this.#waiting || this.#waiting.robot !== this.#robot) return;
    const view = this.#waiting;
    [this.#waiting, this.#busy] = [null, true];
    const bitmap = view.image ? await decode(view.image) : null;
    await new Promise(requestAnimationFrame);
    this.#busy = false;
    if (view.robot === this.#robot && (bitmap || !view.image)) {
      if (bitmap) this.#drawPicture(bitmap);
      else this.#drawReadings(view.observation);
      this.#canvas.hidden = !bitmap;
      byId("readings").hidden = Boolean(bitmap);
      this.painted = view;
      this.#onPainted();
    }
    bitmap?.close();
    this.#paintNewest();
  }

  #drawPicture(bitmap) {
    const canvas = this.#canvas;
    if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
      [canvas.width, canvas.height] = [bitmap.width, bitmap.height];
    }
    this.#context.drawImage(bitmap, 0, 0);
    this.#spot = undefined;
  }

  #drawReadings(observation) {
    const list = byId("readings");
    if (list.children.length !== observation.length) {
      const row = (_, i) => make("li", "", make("span", "", `${i}`), make("div", "bar", make("i")), make("output"));
      list.replaceChildren(...observation.map(row));
      list.dataset.amount = observation.length > 64 ? "many" : observation.length > 12 ? "some" : "few";
    }
    observation.forEach((value, i) => {
      // Bounds are often infinite, so each bar is scaled to the most that has been seen.
      this.#ranges[i] = Math.max(this.#ranges[i] ?? 1e-6, Math.abs(value));
      const [, bar, output] = list.children[i].children;
      bar.firstChild.style.transform = `scaleX(${value / this.#ranges[i]})`;
      write(output, figure(value));
    });
  }
}
