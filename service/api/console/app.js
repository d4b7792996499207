// Signs in, draws the frame, and shows the page that the address names.

import { call, get, resume, session, signIn } from "./api.js";
import { fill, h } from "./dom.js";
import { compact } from "./format.js";
import { casePage } from "./pages/case.js";
import { entitiesPage, entityPage } from "./pages/entity.js";
import { federationPage } from "./pages/federation.js";
import { overviewPage } from "./pages/overview.js";
import { closedPage, queuePage } from "./pages/queue.js";
import { signInPage } from "./pages/sign-in.js";
import { icon } from "./parts/icons.js";
import { attempt } from "./parts/overlays.js";
import { brand, empty } from "./parts/widgets.js";
import { View } from "./view.js";

const SECTIONS = ["Overview", "Queue", "Closed", "Entities", "Federation"];
const ROUTES = [
  [/^\/(?:overview)?$/, "Overview", overviewPage],
  [/^\/queue$/, "Queue", queuePage],
  [/^\/closed$/, "Closed", closedPage],
  [/^\/entities$/, "Entities", entitiesPage],
  [/^\/entities\/(\w[\w.-]*)$/, "Entities", entityPage],
  [/^\/entities\/(\w[\w.-]*)\/cases\/(\w+)$/, "Queue", casePage],
  [/^\/federation$/, "Federation", federationPage],
  [/^/, "Not found", () => empty("search", "There is no such page")],
];

let frame = new View();
let view = new View();

function enter() {
  frame = new View();
  const main = h("main");
  const sidebar = drawSidebar();
  const route = () => {
    const [path, search] = (location.hash.slice(1) || "/").split("?");
    const [pattern, section, page] = ROUTES.find(([candidate]) => candidate.test(path));
    view.end();
    view = new View(path, search);
    document.title = `${section} · soc-triage`;
    for (const item of sidebar.querySelectorAll("nav a")) {
      item.ariaCurrent = item.dataset.section === section ? "page" : null;
    }
    fill(main, page(view, ...path.match(pattern).slice(1)));
    scrollTo(0, 0);
  };
  fill(document.body, h("div.frame", sidebar, main), h("div.toasts", { role: "status" }));
  frame.on("hashchange", route);
  frame.on("signed-out", () => leave("Your session has ended. Sign in again."));
  route();
}

function leave(message) {
  frame.end();
  view.end();
  session.role = null;
  document.title = "Sign in · soc-triage";
  fill(document.body, signInPage(enter, message));
  document.querySelector("input").focus();
}

function drawSidebar() {
  const waiting = h("span.waiting");
  const countOpen = () =>
    get("/cases", { status: "open", limit: 1 }).then(
      ({ total }) => fill(waiting, total && compact(total)),
      () => fill(waiting),
    );
  countOpen();
  frame.every(10, countOpen);
  frame.on("decided", countOpen);
  const item = (section) => {
    const name = section.toLowerCase();
    const extra = section === "Queue" && waiting;
    return h("a", { href: `#/${name}`, "data-section": section }, icon(name), section, extra);
  };
  const signOut = () => attempt(() => call("DELETE", "/session").then(() => leave()));
  const tool = (name, label, onclick) =>
    h("button.quiet", { onclick, title: label, "aria-label": label }, icon(name));
  return h("aside.sidebar",
    brand(),
    h("nav", SECTIONS.map(item)),
    h("footer",
      h("div", h("strong.clip", session.name),
        h("small.clip", `${session.role} · ${session.entity ?? "all entities"}`)),
      tool("theme", "Switch theme", switchTheme),
      tool("leave", "Sign out", signOut)));
}

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = localStorage.theme =
    getComputedStyle(root).getPropertyValue("--other-theme").trim();
}

async function start() {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
  // The demo's link carries its token. It is used only if nobody is signed in.
  const [, token] = location.hash.match(/^#token=([\w-]+)$/) ?? [];
  if (token) history.replaceState(null, "", "#/");
  try {
    await resume().catch((error) => (token ? signIn(token) : Promise.reject(error)));
  } catch (error) {
    return leave(error.status === 401 ? "" : error.message);
  }
  enter();
}

addEventListener("hashchange", () => location.hash.startsWith("#token=") && location.reload());
start();
