// The header, the strips under it, and the list of operators.

import { byId, count, make, setAttributes, write } from "./dom.js";

let listed = "";

export function showLink({ welcome, fleet, quiet }) {
  const linked = Boolean(fleet) && !quiet;
  document.body.classList.toggle("unlinked", !linked);
  setAttributes(byId("link"), { "data-state": linked ? "open" : "connecting" });
  write(byId("link"), linked ? welcome.name : "Not connected");
  write(byId("run"), [welcome?.task, welcome?.method].filter(Boolean).join(" · "));
}

export function showStatus({ all_stopped: allStopped, notice, human_steps: steps, operators, robots }) {
  byId("all-stopped").hidden = !allStopped;
  byId("notice").hidden = !notice;
  write(byId("notice"), notice ?? "");
  write(byId("human-steps"), count(steps, "human step"));
  const rows = operators.map(({ name, present, robot }) => {
    const theirs = robots.find((candidate) => candidate.robot === robot);
    return [name, theirs ? `with ${theirs.name}` : present ? "free" : "away"];
  });
  if (JSON.stringify(rows) === listed) return;
  listed = JSON.stringify(rows);
  byId("operators").replaceChildren(...rows.map(([name, doing]) => make("li", "", name, make("small", "", doing))));
}
