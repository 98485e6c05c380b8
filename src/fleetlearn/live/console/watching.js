// Which robot fills the large view while none is assigned.

export class Watching {
  #link;
  #wanted = null;
  #byChoice = false;
  #told = null;

  constructor(link) {
    this.#link = link;
  }

  choose(robot) {
    [this.#wanted, this.#byChoice] = [robot, true];
  }

  /** A new connection has been told nothing. */
  restart() {
    this.#told = null;
  }

  /** Return the number of the robot to show, or null if there is none. */
  settle({ robots, you }) {
    if (you.robot !== null) {
      // After handing a robot back, a person wants to see how it goes on.
      [this.#wanted, this.#byChoice] = [you.robot, false];
    } else {
      const current = robots.find(({ robot }) => robot === this.#wanted);
      if (!current || (current.driver !== null && !this.#byChoice)) {
        const next = robots.find(({ driver }) => driver === null) ?? current ?? robots[0];
        [this.#wanted, this.#byChoice] = [next?.robot ?? null, false];
      }
    }
    if (this.#wanted !== this.#told && this.#link.send({ type: "watch", robot: this.#wanted })) {
      this.#told = this.#wanted;
    }
    return this.#wanted;
  }
}
