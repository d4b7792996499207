// Signs in, draws the frame, and shows the page that the address names.

import { get, resume, session, signIn, signOut } from "./api.js";
import { fill, h } from "./dom.js";
import { accessPage } from "./pages/access.js";
import { casePage } from "./pages/case.js";
import { entitiesPage } from "./pages/entities.js";
import { entityPage } from "./pages/entity.js";
import { federationPage } from "./pages/federation.js";
import { incidentPage } from "./pages/incident.js";
import { overviewPage } from "./pages/overview.js";
import { closedPage, incidentsPage, queuePage } from "./pages/queue.js";
import { firstAdminPage, signInPage } from "./pages/sign-in.js";
import { trailPage } from "./pages/trail.js";
import { banners } from "./parts/banners.js";
import { attempt, closeOverlays } from "./parts/overlays.js";
import { sidebar } from "./parts/sidebar.js";
import { empty } from "./parts/widgets.js";
import { View, changed } from "./view.js";

const ROUTES = [
  [/^\/(?:overview)?$/, "Overview", overviewPage],
  [/^\/queue$/, "Queue", queuePage],
  [/^\/incidents$/, "Incidents", incidentsPage],
  [/^\/closed$/, "Closed", closedPage],
  [/^\/entities$/, "Entities", entitiesPage],
  [/^\/entities\/(\w[\w.-]*)(?:\/(\w+))?$/, "Entities", entityPage],
  [/^\/entities\/(\w[\w.-]*)\/cases\/(\w+)$/, "Queue", casePage],
  [/^\/entities\/(\w[\w.-]*)\/incidents\/(\w+)$/, "Incidents", incidentPage],
  [/^\/federation$/, "Federation", federationPage],
  [/^\/access$/, "Access", accessPage],
  [/^\/trail$/, "Trail", trailPage],
  [/^/, "Not found", () => empty("search", "There is no such page")],
];

let frame = new View();
let view = new View();

function enter() {
  frame = new View();
  const page = h("div.page.stack");
  const side = sidebar(frame, () => attempt(() => signOut().then(() => leave())));
  const route = (event) => {
    const [path, search] = (location.hash.slice(1) || "/").split("?");
    const [pattern, section, draw] = ROUTES.find(([candidate]) => candidate.test(path));
    view.end();
    closeOverlays();
    view = new View(path, search, Boolean(event));
    document.title = `${section} · soc-triage`;
    side.show(section);
    fill(page, draw(view, ...path.match(pattern).slice(1)));
    scrollTo(0, 0);
  };
  fill(document.body, h("div.frame", side, h("main", banners(frame), page)), h("div.toasts", { role: "status" }));
  frame.on("hashchange", route);
  frame.on("signed-out", () => leave("Your session has ended. Sign in again."));
  followColleagues(frame);
  route();
}

/** One cheap question, whose answer tells every part of the screen whether to look again. */
function followColleagues(frame) {
  let last;
  const ask = () => get("/changes").then((now) => {
    if (last && now.by_people !== last.by_people) changed();
    else if (last && now.by_alerts !== last.by_alerts) dispatchEvent(new Event("alerts"));
    last = now;
  }, () => {});
  ask();
  frame.every(2, ask);
}

function leave(message) {
  frame.end();
  view.end();
  session.role = null;
  document.title = "Sign in · soc-triage";
  fill(document.body, signInPage(enter, message));
}

async function start() {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
  // A link may carry the demo's token, the first admin's code, or why the provider's sign-in failed.
  const [, kind, value] = location.hash.match(/^#(token|setup|refused)=([\w-]+)$/) ?? [];
  const wanted = sessionStorage.afterSignIn;
  delete sessionStorage.afterSignIn;
  if (kind || wanted) history.replaceState(null, "", wanted || "#/");
  if (kind === "setup") return fill(document.body, firstAdminPage(value, enter));
  if (kind === "refused") return leave({ refused: value });
  try {
    await resume().catch((error) => (kind === "token" ? signIn(value) : Promise.reject(error)));
  } catch (error) {
    return leave(error.status === 401 ? "" : error.message);
  }
  enter();
}

// A control that was clicked would keep the focus, and take the keys meant for the page.
let pointed = false;
addEventListener("pointerdown", () => (pointed = true));
addEventListener("keydown", () => (pointed = false));
for (const [event, controls] of [["click", "main button, nav a"], ["change", "main select"]]) {
  addEventListener(event, ({ target }) => pointed && target.closest(controls)?.blur());
}
addEventListener("hashchange", () => /^#(token|setup)=/.test(location.hash) && location.reload());
start();
