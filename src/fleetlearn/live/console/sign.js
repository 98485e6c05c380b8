// The sign over the large view, and the frame round it: who is driving, in words and colour.

import { byId, milliseconds, reveal, setAttributes, write } from "./dom.js";
import { NEEDS } from "./words.js";

export function showSign(scene) {
  const [kind, headline, reason] = describe(scene);
  setAttributes(byId("stage"), { "data-driver": kind });
  write(byId("driver"), headline);
  write(byId("reason"), reason);
  write(byId("robot"), scene.robot?.name ?? "");
  // The round trip of a robot that has an operator includes waiting for them.
  write(byId("robot-latency"), scene.robot?.driver === null ? milliseconds(scene.robot.latency_ms) : "");
  const veil = veilOf(scene);
  reveal(byId("veil"), veil);
  write(byId("veil"), veil ?? "");
}

function describe({ fleet, robot, yours, driving, quiet, watched }) {
  if (!fleet || quiet) return ["none", "No link to the server", "A robot that you had is holding."];
  if (!robot) return ["none", "No robot yet", "Robots appear here as they join."];
  const need = NEEDS[robot.need]?.long ?? "";
  if (robot.stopped || fleet.all_stopped) return ["stopped", "Stopped", "It holds until an operator lifts the stop."];
  if (yours && robot.failed) return ["reset", "Reset this robot", "It has failed. Put it back at a start, then press Reset done."];
  if (yours && driving) return ["you", "You are driving", "The fleet learns from what you do."];
  if (yours) return ["yours", "Your turn", `${need} It holds until you move.`];
  if (robot.driver !== null) return ["other", `${robot.driver} is driving`, "You are only watching."];
  if (robot.failed) return ["failed", "Nobody is driving", need];
  if (robot.mode !== "policy") return ["none", "Nobody is driving", need || "It is holding."];
  const offer = watched ? "Any input of yours takes over." : "You will be handed a robot that needs help.";
  return ["policy", "The policy is driving", need || offer];
}

function veilOf({ fleet, robot, quiet, absence, painted }) {
  if (!fleet || quiet) return "Waiting for the server";
  return absence ?? (robot && !painted ? "Waiting for a picture" : null);
}
