// Gamepads, wheels and pedals, as named inputs that pull from 0 to 1.

const WAKING = 0.15;
const STICK_SLACK = 0.12;
const WHEEL_SLACK = 0.03;

export class Gamepads {
  #rested = new Set();
  #awake = new Set();

  /**
   * An input counts once it has been seen at rest and then clearly moved. So drift, a stick held
   * since the last robot and a pedal that has not yet reported its place all do nothing.
   */
  read() {
    const pulls = [];
    for (const pad of connected()) {
      const slack = pad.mapping === "standard" ? STICK_SLACK : WHEEL_SLACK;
      for (const [name, value] of inputsOf(pad)) {
        const id = `${pad.index} ${name}`;
        if (value < WAKING) this.#rested.add(id);
        else if (this.#rested.has(id)) this.#awake.add(id);
        if (this.#awake.has(id) && value > slack) pulls.push([name, (value - slack) / (1 - slack)]);
      }
    }
    return pulls;
  }

  forget() {
    this.#rested.clear();
    this.#awake.clear();
  }
}

/** Other layouts number their buttons at will, so only these can have shortcuts. */
export function standardButtonsDown() {
  const pads = connected().filter((pad) => pad.mapping === "standard");
  return pads.flatMap((pad) => pad.buttons.flatMap(({ pressed }, i) => (pressed ? [`Button${i}`] : [])));
}

/** Say what each device reports now, for someone who writes a controls file. */
export function describeGamepads() {
  const lines = connected().map((pad) => {
    const axes = pad.axes.map((value, i) => `Axis${i} ${value.toFixed(2)}`);
    const buttons = pad.buttons.flatMap(({ value }, i) => (value > WAKING ? [`Button${i}`] : []));
    return `${pad.id}: ${[...axes, ...buttons].join(", ")}`;
  });
  return lines.join("\n") || "None is found. Plug one in and press one of its buttons.";
}

function connected() {
  return [...(navigator.getGamepads?.() ?? [])].filter((pad) => pad?.connected);
}

function* inputsOf(pad) {
  for (const [i, { value }] of pad.buttons.entries()) yield [`Button${i}`, value];
  for (const [i, raw] of pad.axes.entries()) {
    // A hat switch at rest reports a value beyond the range.
    const value = Math.abs(raw) <= 1 ? raw : 0;
    yield [`Axis${i}+`, Math.max(value, 0)];
    yield [`Axis${i}-`, Math.max(-value, 0)];
    yield [`Pedal${i}`, (1 - value) / 2];
  }
}
