// The socket to the server. It comes back by itself, unless the server refused it.

const REFUSED = 4000;
const QUIET_MS = 700;
const DEAD_MS = 5000;
const LONGEST_WAIT_MS = 2000;

export class Link {
  #socket = null;
  #token = "";
  #heard = 0;
  #retry = 0;
  #failures = 0;
  #requests = new Map();
  #nextId = 1;
  #on;

  /** `on` has `message(message)`, `lost()` and `refused(reason)`. */
  constructor(on) {
    this.#on = on;
    // A cable that is pulled closes nothing, so silence has to count as a loss.
    setInterval(() => this.#socket && this.#silence > DEAD_MS && this.#reconnect(), 500);
  }

  /** Whether the server has said nothing for so long that the screen is out of date. */
  get quiet() {
    return !this.#socket || this.#silence > QUIET_MS;
  }

  get #silence() {
    return performance.now() - this.#heard;
  }

  open(token) {
    this.#drop();
    this.#token = token;
    if (!/^[\w.~+-]+$/.test(token)) {
      this.#on.refused(token ? "That is not a token." : "Open the link that the server printed, or give your token.");
      return;
    }
    const address = new URL("operator", location.href);
    address.protocol = address.protocol.replace("http", "ws");
    this.#socket = new WebSocket(address, ["fleetlearn", `token.${token}`]);
    this.#heard = performance.now();
    this.#socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    this.#socket.onclose = ({ code, reason }) => {
      if (code === REFUSED) this.#refuse(reason);
      else this.#reconnect();
    };
  }

  /** Nothing is kept for later: a command that comes late is worse than none. */
  send(message) {
    const open = this.#socket?.readyState === WebSocket.OPEN;
    if (open) this.#socket.send(JSON.stringify(message));
    return open;
  }

  /** Resolve to an error to show, or to null once the server has done it. */
  request(type, keys = {}) {
    const id = this.#nextId++;
    if (!this.send({ type, id, ...keys })) return Promise.resolve("Not done: there is no link to the server.");
    return new Promise((resolve) => this.#requests.set(id, resolve));
  }

  #receive(message) {
    this.#heard = performance.now();
    this.#failures = 0;
    if (message.type === "refused") {
      this.#refuse(message.reason);
    } else if (message.type === "ack") {
      this.#requests.get(message.id)?.(message.error ?? null);
      this.#requests.delete(message.id);
    } else {
      this.#on.message(message);
    }
  }

  #refuse(reason) {
    this.#drop();
    this.#on.refused(reason || "The server refused this console.");
  }

  #reconnect() {
    this.#drop();
    const wait = Math.min(250 * 2 ** this.#failures++, LONGEST_WAIT_MS);
    this.#retry = setTimeout(() => this.open(this.#token), wait);
  }

  #drop() {
    clearTimeout(this.#retry);
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
    for (const resolve of this.#requests.values()) resolve("The link broke before the server answered.");
    this.#requests.clear();
    this.#on.lost();
  }
}
