// The help's list of this task's controls.

import { byId, make, write } from "./dom.js";
import { describeGamepads } from "./gamepads.js";

const ARROWS = { Left: "←", Right: "→", Up: "↑", Down: "↓" };

export function buildHelp(mapping) {
  const rows = [
    ...(mapping?.axes ?? []).flatMap(({ name, less, more }) => [[`${name} −`, less], [`${name} +`, more]]),
    ...(mapping?.choices ?? []).map(({ name, inputs }) => [name, inputs]),
  ];
  const entries = rows.flatMap(([name, inputs]) => {
    const keys = inputs.filter((input) => !/^(Entry|Choice)/.test(input)).map((input) => make("kbd", "", label(input)));
    return keys.length ? [make("dt", "", name), make("dd", "", ...keys)] : [];
  });
  byId("bindings").replaceChildren(...entries);
  write(byId("manner"), mapping ? manner(mapping) : "The controls are known once a robot has joined.");
  write(byId("hint"), mapping ? mapping.controls.hint || "Press ? to see the keys, or drive with the controls below." : "");
}

export function refreshHelp() {
  if (byId("help").open) write(byId("pad-inputs"), describeGamepads());
}

function label(input) {
  const arrow = (_, device, side) => `${device === "Pointer" ? "Pointer " : ""}${ARROWS[side]}`;
  return input.replace(/^(Key|Digit)/, "").replace(/^(Arrow|Pointer)(\w+)/, arrow);
}

function manner({ controls, positional, choices }) {
  const sentences = [
    controls.aim ? "Press in the picture where it should go." : "Drag in the picture, as with a joystick.",
    choices.length ? "The buttons under it also drive." : "The gauges under it also drive, and Shift makes keys gentler.",
    positional && "Inputs nudge the robot from where it is.",
    controls.once && `Each press is one step${controls.repeat ? ", and holding it goes on" : ""}.`,
    controls.coast ? "When you let go it coasts, and after 5 seconds it holds." : "When you let go, it holds.",
  ];
  return sentences.filter(Boolean).join(" ");
}
