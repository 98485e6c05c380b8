// Getting a person's attention: a chime, a flash, the tab's title and short messages.

import { byId, setAttributes, write } from "./dom.js";

const CHIME_GAP_MS = 1000;
const TOAST_MS = { done: 2500, error: 7000 };

export class Alerts {
  // Made at the start, as that can stall the page for long enough to lose a robot.
  #audio = new AudioContext();
  #muted = false;
  #alertedAt = -Infinity;
  #toastTimer = 0;

  constructor() {
    // A browser lets a page make sound only after the person has touched it.
    for (const type of ["pointerup", "keydown"]) {
      addEventListener(type, () => this.#audio.state === "suspended" && this.#audio.resume());
    }
    byId("sound").addEventListener("click", () => {
      this.#muted = !this.#muted;
      setAttributes(byId("sound"), { "aria-pressed": !this.#muted });
      write(byId("sound"), this.#muted ? "Sound off" : "Sound on");
    });
  }

  assigned() {
    if (performance.now() - this.#alertedAt < CHIME_GAP_MS) return;
    this.#alertedAt = performance.now();
    byId("flash").animate({ opacity: [0.55, 0] }, { duration: 450, easing: "ease-out" });
    byId("stage").scrollIntoView({ block: "nearest" });
    if (this.#muted || this.#audio.state !== "running") return;
    navigator.vibrate?.(120);
    [660, 880].forEach((pitch, place) => this.#tone(pitch, this.#audio.currentTime + 0.11 * place));
  }

  /** `name` is that of the person's robot, if they have one. */
  title(name, waiting) {
    const news = name ? `▶ Your robot: ${name} · ` : waiting ? `(${waiting}) waiting · ` : "";
    if (document.title !== `${news}fleetlearn`) document.title = `${news}fleetlearn`;
  }

  toast(text, kind = "done") {
    const toast = byId("toast");
    write(toast, text);
    [toast.className, toast.hidden] = [kind, false];
    clearTimeout(this.#toastTimer);
    this.#toastTimer = setTimeout(() => (toast.hidden = true), TOAST_MS[kind]);
  }

  #tone(frequency, start) {
    const [tone, volume] = [new OscillatorNode(this.#audio, { frequency }), new GainNode(this.#audio, { gain: 0 })];
    volume.gain.setValueAtTime(0, start);
    volume.gain.linearRampToValueAtTime(0.18, start + 0.01);
    volume.gain.exponentialRampToValueAtTime(0.001, start + 0.3);
    tone.connect(volume).connect(this.#audio.destination);
    tone.start(start);
    tone.stop(start + 0.3);
  }
}
