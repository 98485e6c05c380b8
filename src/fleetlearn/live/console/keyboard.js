// The keys that are held, and the console's own shortcuts.

const GENTLY = 0.55;

export class Keyboard {
  #held = new Set();
  #shift = false;

  /** `on` has `shortcuts` by key, `drives(key)` and `changed()`. */
  constructor(on) {
    addEventListener("keydown", (event) => {
      this.#shift = event.shiftKey;
      // A Mac reports no release of a key while Command is down.
      if (event.metaKey) this.forget();
      const key = event.key === "?" ? "Slash" : event.code.replace("NumpadEnter", "Enter");
      const shortcut = on.shortcuts[key];
      if (isOurs(event, key) && (shortcut || on.drives(key))) {
        event.preventDefault();
        // A repeat is no fresh input: it may be of a key held since the last robot.
        if (event.repeat) return;
        if (shortcut) shortcut();
        else this.#held.add(key);
      }
      on.changed();
    });
    addEventListener("keyup", (event) => {
      // Or Firefox would click the button that has the focus.
      if (event.code === "Space" && isOurs(event, "Space")) event.preventDefault();
      this.#shift = event.shiftKey;
      this.#held.delete(event.code);
      on.changed();
    });
    // A clicked button must not keep the focus, or Enter would click it again.
    addEventListener("mousedown", (event) => {
      if (event.target.closest?.("header button, #strips button, main button")) event.preventDefault();
    });
  }

  read() {
    return [...this.#held].map((key) => [key, this.#shift ? GENTLY : 1]);
  }

  forget() {
    this.#held.clear();
  }
}

function isOurs(event, key) {
  if (event.ctrlKey || event.metaKey || event.altKey) return false;
  if (document.querySelector("dialog[open]")) return false;
  return !(key === "Enter" && event.target.closest?.("button"));
}
