// One visit to one page. Its timers and key bindings end when the visit does.

import { queryString } from "./api.js";
import { fill, h } from "./dom.js";
import { failure, skeleton } from "./parts/widgets.js";

export const entityLink = (entity) => `#/entities/${encodeURIComponent(entity)}`;
export const caseLink = ({ entity, id }) => `${entityLink(entity)}/cases/${encodeURIComponent(id)}`;
export const link = (path, query) => `#${path}${queryString(query)}`;

export class View {
  #ended = new AbortController();

  constructor(path = "", search = "") {
    this.path = path;
    this.query = Object.fromEntries(new URLSearchParams(search));
  }

  end() {
    this.#ended.abort();
  }

  /** Keep the page's state in its address, so that it can be shared and returned to. */
  remember(changes) {
    Object.assign(this.query, changes);
    history.replaceState(null, "", link(this.path, this.query));
  }

  on(event, listener) {
    addEventListener(event, listener, { signal: this.#ended.signal });
  }

  /** The next turn waits for the last, so a slow server is not piled on. */
  every(seconds, action) {
    setTimeout(async () => {
      if (this.#ended.signal.aborted) return;
      if (!document.hidden) await action();
      this.every(seconds, action);
    }, seconds * 1000);
  }

  keys(bindings) {
    this.on("keydown", (event) => {
      const { key, target } = event;
      const typing = target.matches("input:not([type=checkbox]), select, textarea");
      if (typing && key === "Escape") target.blur();
      const native = key === "Enter" && target.matches("a, button");
      const chord = event.ctrlKey || event.metaKey || event.altKey;
      if (typing || native || chord || document.querySelector("dialog[open]")) return;
      if (!Object.hasOwn(bindings, key)) return;
      event.preventDefault();
      bindings[key](event);
    });
  }

  /** An element that shows `render(await load())`, with its loading and error states. */
  loaded(load, render, { seconds, paused = () => false } = {}) {
    const element = h("div.stack", skeleton());
    let shown = null;
    let turn = 0;
    let asked;
    const reload = async (polling = false) => {
      if (polling && paused()) return;
      const mine = ++turn;
      try {
        const data = await load();
        const snapshot = JSON.stringify(data);
        if (mine !== turn || (polling && paused())) return;
        element.querySelector(":scope > .stale")?.remove();
        if (polling && snapshot === shown) return;
        keepingFocus(element, () => fill(element, render(data, polling)));
        shown = snapshot;
      } catch (error) {
        if (mine !== turn) return;
        if (!polling || !shown) {
          shown = null;
          fill(element, failure(error, ask));
        } else if (!element.querySelector(":scope > .stale")) {
          element.prepend(h("p.stale", { role: "alert" }, `This is out of date. ${error.message}`));
        }
      }
    };
    const ask = () => (asked = reload());
    ask();
    // A poll waits for what was asked for, or it would take that answer's place.
    if (seconds) this.every(seconds, () => asked.then(() => reload(true)));
    return Object.assign(element, { reload: ask });
  }
}

function keepingFocus(element, redraw) {
  const controls = () => [...element.querySelectorAll("a, button, input")];
  const name = (control) => control.ariaLabel ?? control.href ?? control.textContent;
  const focused = controls().find((control) => control === document.activeElement);
  redraw();
  if (focused) controls().find((next) => name(next) === name(focused))?.focus({ preventScroll: true });
}
