// What appears over a page: toasts and dialogs.

import { fill, h } from "../dom.js";

const TOAST_SECONDS = 10;

/** It replaces the one before, so that "Undo" always means the last decision. */
export function toast(text, action, tone = "plain") {
  const element = h("div.toast", { "data-tone": tone }, h("span.clamp", text), action);
  document.querySelector(".toasts")?.replaceChildren(element);
  // A failure that can be retried stays until it is dealt with.
  if (!(action && tone === "escalate")) setTimeout(() => element.remove(), TOAST_SECONDS * 1000);
  return element;
}

/** What a page put up does not outlast it. */
export function closeOverlays() {
  for (const element of document.querySelectorAll("dialog, .toast")) element.remove();
}

export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    toast(error.message, null, "escalate");
  }
}

/**
 * `submit` gets the form's values. If it throws, the dialog stays open and says why.
 * Without `confirm`, the dialog only informs. `closed` runs when it goes, whichever way.
 */
export function dialog(title, body, { confirm, danger = false, submit, closed } = {}) {
  // The browser's "close" event waits for the next frame, and a key pressed before it would be lost.
  const close = () => {
    element.close();
    element.remove();
    closed?.();
  };
  const problem = h("p.problem", { role: "alert" });
  const button = confirm && h(danger ? "button.danger" : "button.primary", confirm);
  const onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      close();
    } catch (error) {
      fill(problem, error.message);
    }
    button.disabled = false;
  };
  const cancel = h("button", { type: "button", onclick: close }, confirm ? "Cancel" : "Close");
  const element = h("dialog", { "aria-label": title, oncancel: close, onclose: close },
    h("form.stack", { onsubmit }, h("h2.clamp", title), body, problem, h("footer.row", cancel, button)));
  document.body.append(element);
  element.showModal();
  if (document.activeElement === cancel && button && !danger) button.focus();
  return element;
}
