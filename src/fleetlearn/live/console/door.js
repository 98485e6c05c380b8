// The token, and the dialog that says why the server would not have it.

import { byId, write } from "./dom.js";

const KEY = "fleetlearn.token";

export class Door {
  #token = "";
  #enter;

  /** Calls `enter(token)` now, and again for each new token. */
  constructor(enter) {
    this.#enter = enter;
    addEventListener("hashchange", () => location.hash && this.#fromAddress());
    byId("door").addEventListener("cancel", (event) => event.preventDefault());
    byId("sign-in").addEventListener("submit", (event) => {
      event.preventDefault();
      const given = byId("token").value.trim();
      byId("token").value = "";
      this.#use(tokenIn(given) ?? given);
    });
  }

  open() {
    this.#fromAddress();
  }

  refuse(reason) {
    write(byId("refusal"), reason);
    if (!byId("door").open) byId("door").showModal();
  }

  #fromAddress() {
    const token = tokenIn(location.hash);
    // Out of the address bar, so that no screenshot or copied address gives it away.
    history.replaceState(null, "", location.pathname + location.search);
    this.#use(token);
  }

  #use(token) {
    this.#token = token || this.#token;
    try {
      this.#token ||= sessionStorage.getItem(KEY) ?? "";
      sessionStorage.setItem(KEY, this.#token);
    } catch {
      // Where storage is blocked, the token lasts until the page is loaded again.
    }
    byId("door").close();
    this.#enter(this.#token);
  }
}

function tokenIn(link) {
  return new URLSearchParams(link.split("#")[1]).get("token");
}
