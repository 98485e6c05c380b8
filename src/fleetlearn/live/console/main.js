// Wires the console together. The server's word is the truth, and each part is drawn from it.

import { Alerts } from "./alerts.js";
import { Charts } from "./charts.js";
import { Commands, shortcuts } from "./commands.js";
import { byId } from "./dom.js";
import { Door } from "./door.js";
import { Driver } from "./driver.js";
import { Gamepads } from "./gamepads.js";
import { Gauges } from "./gauges.js";
import { buildHelp, refreshHelp } from "./help.js";
import { Keyboard } from "./keyboard.js";
import { Link } from "./link.js";
import { Mapping } from "./mapping.js";
import { Pointer } from "./pointer.js";
import { Presence } from "./presence.js";
import { Screen } from "./screen.js";
import { showSign } from "./sign.js";
import { showLink, showStatus } from "./status.js";
import { Versions } from "./versions.js";
import { countWaiting, Wall } from "./wall.js";
import { Watching } from "./watching.js";

/** Gamepads and ramps have no events, and are read this often. */
const POLL_MS = 16;

let [welcome, fleet, toldPresent] = [null, null, null];

const link = new Link({ message: receive, lost, refused: (reason) => door.refuse(reason) });
const door = new Door((token) => link.open(token));
const alerts = new Alerts();
const charts = new Charts();
const versions = new Versions(ask);
const watching = new Watching(link);
const presence = new Presence(refresh);
const screen = new Screen(refresh);
const pointer = new Pointer(screen, refresh);
const gauges = new Gauges(refresh);
const keyboard = new Keyboard({ shortcuts, drives: (key) => driver.mapping?.inputs.has(key), changed: refresh });
const driver = new Driver({ link, screen, ask, devices: [keyboard, pointer, gauges, new Gamepads()] });
const commands = new Commands({ ask, driver, presence, changed: refresh });
const wall = new Wall({
  choose(robot) {
    if (!fleet) return;
    if (fleet.you.robot === null) watching.choose(robot);
    else if (fleet.you.robot !== robot) alerts.toast("Hand your robot back before you turn to another.", "error");
    wall.show(fleet, refresh());
  },
  stop: (robot) => ask("stop", { robot }),
  lift: (robot) => ask("lift", { robot }),
});

/** Make a request, show how it went, and resolve to whether it was done. */
async function ask(type, keys, done) {
  const error = await link.request(type, keys);
  if (error) alerts.toast(error, "error");
  else if (done) alerts.toast(done);
  return !error;
}

function receive(message) {
  if (message.type === "welcome") {
    welcome = message;
    driver.use(welcome.controls && new Mapping(welcome));
    gauges.build(driver.mapping);
    buildHelp(driver.mapping);
    refresh();
  } else if (message.type === "fleet") {
    const isNew = message.you.robot !== null && message.you.assignment !== fleet?.you.assignment;
    fleet = message;
    wall.show(fleet, refresh());
    if (isNew && !driver.engaged) alerts.assigned();
    versions.show(fleet);
    showStatus(fleet);
  } else if (message.type === "view") {
    screen.offer(message);
  } else if (message.type === "wall") {
    wall.showViews(message.views);
  } else if (message.type === "history") {
    charts.show(message.points);
  }
}

function lost() {
  [welcome, fleet, toldPresent] = [null, null, null];
  watching.restart();
  refresh();
}

/** Send what is due and redraw round the large view. Return the number of the robot in it. */
function refresh() {
  const { absence, onBreak } = presence;
  if (welcome && toldPresent !== !absence && link.send({ type: "presence", present: !absence })) {
    toldPresent = !absence;
  }
  const shown = fleet && watching.settle(fleet);
  const robot = fleet?.robots.find((candidate) => candidate.robot === shown) ?? null;
  const yours = robot !== null && fleet.you.robot === shown;
  const scene = { welcome, fleet, robot, yours, absence, onBreak, quiet: link.quiet };
  screen.turnTo(shown);
  driver.sit({
    robot: shown,
    assignment: fleet?.you.assignment,
    yours,
    movable: robot !== null && !(absence || scene.quiet || robot.stopped || robot.failed || fleet.all_stopped),
    takeable: Boolean(welcome?.watched) && [null, welcome.name].includes(robot?.driver),
  });
  driver.pump();

  const { painted } = screen;
  showSign({ ...scene, painted, driving: driver.engaged, watched: welcome?.watched });
  showLink(scene);
  commands.show(scene);
  gauges.show(driver.action ?? painted?.[welcome.positional ? "position" : "action"]);
  pointer.drawGuide(driver.mapping?.controls.aim, driver.usable);
  byId("screen").classList.toggle("drivable", driver.usable);
  alerts.title(yours && robot.name, fleet ? countWaiting(fleet.robots) : 0);
  return shown;
}

setInterval(() => {
  commands.pollGamepads();
  refreshHelp();
  refresh();
}, POLL_MS);
door.open();
