// The policy's versions, the newest first. A click pins one.

import { byId, figure, make, setAttributes, write } from "./dom.js";

export class Versions {
  #shown = "";
  #pointedAt = false;
  #ask;

  constructor(ask) {
    this.#ask = ask;
    const list = byId("versions");
    list.addEventListener("pointerenter", () => (this.#pointedAt = true));
    list.addEventListener("pointerleave", () => (this.#pointedAt = false));
    byId("unpin").addEventListener("click", () => ask("pin", { version: null }, "The newest version goes live."));
    byId("roll-back").addEventListener("click", () => ask("roll_back", {}, "Rolled back, and pinned."));
  }

  show({ versions, live, pinned, learner }) {
    write(byId("learner"), learner ? `learner: ${learner}` : "");
    byId("unpin").hidden = pinned === null;
    byId("roll-back").disabled = !versions.some(({ version }) => version < live);
    const list = byId("versions");
    const newestFirst = [...versions].sort((a, b) => b.version - a.version);
    const wanted = newestFirst.map(({ version }) => version).join();
    // A new version must not push another under a click.
    if (wanted !== this.#shown && !this.#pointedAt && !list.contains(document.activeElement)) {
      this.#shown = wanted;
      list.replaceChildren(...newestFirst.map((version) => make("li", "", this.#button(version))));
    }
    for (const button of list.querySelectorAll("button")) {
      const version = Number(button.dataset.version);
      const state = version === pinned ? "pinned" : version === live ? "live" : "";
      setAttributes(button, { "data-state": state });
      write(button.querySelector("em"), state);
    }
  }

  #button({ version, error }) {
    const score = make("small", "", Number.isFinite(error) ? `error ${figure(error)}` : "unchecked");
    const button = make("button", "", make("span", "", `v${version} `, make("em")), score);
    setAttributes(button, { "data-version": version, title: "Pin this version. Its error is on held-out human steps." });
    button.addEventListener("click", () => this.#ask("pin", { version }, `Version ${version} is pinned.`));
    return button;
  }
}
