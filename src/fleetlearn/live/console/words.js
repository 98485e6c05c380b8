// How a robot's state is put to a person.

export const NEEDS = {
  untaught: { short: "Untaught", long: "It has no policy yet, and needs to be shown how." },
  unsure: { short: "Unsure", long: "It is unsure what to do." },
  asked: { short: "Asking", long: "It asked for help." },
  stalled: { short: "Stalled", long: "It is making no progress." },
  failed: { short: "Failed", long: "It has failed, and needs a hard reset." },
};

/** Who has a robot: `kind` picks the colour, and `label` fits on a tile. */
export function standing(robot, yours) {
  if (robot.stopped) return { kind: "stopped", label: "Stopped" };
  if (yours) return { kind: "you", label: "You" };
  if (robot.driver !== null) return { kind: "other", label: robot.driver };
  if (robot.failed) return { kind: "failed", label: NEEDS.failed.short };
  if (robot.need) return { kind: "need", label: NEEDS[robot.need]?.short ?? robot.need };
  return robot.mode === "policy" ? { kind: "policy", label: "Policy" } : { kind: "none", label: "Holding" };
}
