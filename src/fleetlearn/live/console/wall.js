// Every robot as a tile, the neediest first.

import { byId, clamp, count, make, milliseconds, reveal, setAttributes, write } from "./dom.js";
import { decode } from "./pictures.js";
import { standing } from "./words.js";

const REORDER_MS = 2000;
const TILE_PIXELS = 240;

export class Wall {
  #tiles = new Map();
  #list = byId("wall");
  #settledAt = -Infinity;
  #pointedAt = false;
  #on;

  /** `on` has `choose(robot)`, `stop(robot)` and `lift(robot)`. */
  constructor(on) {
    this.#on = on;
    this.#list.addEventListener("pointerenter", () => (this.#pointedAt = true));
    this.#list.addEventListener("pointerleave", () => {
      this.#pointedAt = false;
      this.#settledAt = performance.now();
    });
  }

  show({ robots, you, all_stopped: allStopped }, shown) {
    const present = new Set(robots.map(({ robot }) => robot));
    for (const [number, tile] of this.#tiles) {
      if (present.has(number)) continue;
      tile.element.remove();
      this.#tiles.delete(number);
    }
    for (const robot of robots) {
      const tile = this.#tiles.get(robot.robot) ?? this.#add(robot.robot);
      const { kind, label } = standing({ ...robot, stopped: robot.stopped || allStopped }, robot.robot === you.robot);
      setAttributes(tile.element, { "data-driver": kind, "aria-current": robot.robot === shown });
      setAttributes(tile.face, { title: `${robot.name} ${milliseconds(robot.latency_ms)}` });
      write(tile.name, robot.name);
      write(tile.label, label);
      reveal(tile.stop, !robot.stopped);
      reveal(tile.lift, robot.stopped && !allStopped);
    }
    const waiting = countWaiting(robots);
    write(byId("tally"), `${count(robots.length, "robot")}${waiting ? `, ${waiting} waiting for help` : ""}`);
    this.#reorder(robots);
  }

  showViews(views) {
    if (document.hidden) return;
    const fresh = new Map(views.map((view) => [view.robot, view]));
    for (const [number, tile] of this.#tiles) {
      tile.element.classList.toggle("stale", !fresh.has(number));
      if (fresh.has(number)) paint(tile, fresh.get(number));
    }
  }

  // Tiles change places seldom, and never under the pointer, so that a click lands on its robot.
  #reorder(robots) {
    const now = performance.now();
    const inUse = this.#pointedAt || this.#list.contains(document.activeElement);
    if (inUse || now - this.#settledAt < REORDER_MS) return;
    this.#settledAt = now;
    robots.forEach(({ robot }, place) => {
      const [wanted, there] = [this.#tiles.get(robot).element, this.#list.children[place]];
      if (wanted !== there) this.#list.insertBefore(wanted, there);
    });
  }

  #add(number) {
    const [canvas, name, label] = [make("canvas"), make("span", "name"), make("span", "label")];
    const face = make("button", "face", canvas, make("span", "caption", name, label));
    const [stop, lift] = [make("button", "stop", "Stop"), make("button", "lift", "Lift")];
    face.addEventListener("click", () => this.#on.choose(number));
    stop.addEventListener("click", () => this.#on.stop(number));
    lift.addEventListener("click", () => this.#on.lift(number));
    const element = make("li", "tile", face, stop, lift);
    element.dataset.robot = number;
    const tile = { element, face, canvas, name, label, stop, lift, image: null, busy: false, ranges: [] };
    this.#tiles.set(number, tile);
    this.#list.append(element);
    return tile;
  }
}

export function countWaiting(robots) {
  return robots.filter(({ need, driver, stopped }) => need && driver === null && !stopped).length;
}

async function paint(tile, { image, observation }) {
  if (!image) return paintBars(tile, observation);
  if (tile.busy || image === tile.image) return;
  [tile.busy, tile.image] = [true, image];
  const bitmap = await decode(image);
  tile.busy = false;
  if (!bitmap) return;
  const scale = TILE_PIXELS / Math.max(bitmap.width, bitmap.height);
  const [width, height] = [Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale)];
  Object.assign(tile.canvas, { width, height }).getContext("2d").drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
}

function paintBars(tile, observation) {
  const size = TILE_PIXELS;
  const context = Object.assign(tile.canvas, { width: size, height: size }).getContext("2d");
  const pitch = (0.84 * size) / observation.length;
  tile.image = null;
  context.fillStyle = "#7f93ad";
  observation.forEach((value, i) => {
    tile.ranges[i] = Math.max(tile.ranges[i] ?? 1e-6, Math.abs(value));
    const height = 0.35 * size * clamp(value / tile.ranges[i], -1, 1);
    context.fillRect(0.08 * size + (i + 0.15) * pitch, size / 2, 0.7 * pitch, Math.abs(height) < 1 ? 1 : -height);
  });
}
