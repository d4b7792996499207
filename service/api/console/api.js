// The console's only way to the server.

const ROLES = ["viewer", "analyst", "admin"];

/** Who is signed in: name, actor, role, roles, entities and csrf. */
export const session = {};
let signingOut = false;

export const seesAll = () => session.entities === null;
export const isOwner = () => seesAll() && session.role === "admin";

/** Whether the session has this role or a higher one: on that entity, or else on any. */
export function may(role, entity) {
  const held = entity ? [session.roles[entity] ?? session.role] : [session.role, ...Object.values(session.roles)];
  return held.some((own) => ROLES.indexOf(own) >= ROLES.indexOf(role));
}

export const get = (path, query) => call("GET", path + queryString(query));
export const ofEntity = (entity, rest = "") => `/entities/${encodeURIComponent(entity)}${rest}`;

/** `body` is a file, or a value to send as JSON. An error has a `status` if the server answered. */
export async function call(method, path, body, headers = {}) {
  const [file, { csrf }] = [body instanceof Blob, session];
  const unanswered = () => {
    throw new Error("The server does not answer.");
  };
  const response = await fetch(`v1${path}`, {
    method,
    cache: "no-store",
    headers: {
      "Content-Type": file ? "application/octet-stream" : "application/json",
      "X-CSRF-Token": csrf,
      ...headers,
    },
    body: file ? body : body && JSON.stringify(body),
  }).catch(unanswered);
  if (response.ok) return response.status === 204 ? null : response.json().catch(unanswered);
  // A poll may be refused in the middle of signing out, or be answered after the next sign-in.
  const isNews = session.role && session.csrf === csrf && !signingOut;
  if (response.status === 401 && isNews) dispatchEvent(new Event("signed-out"));
  const answer = await response.json().catch(() => null);
  const detail = answer?.detail ?? `the server answered ${response.status}`;
  // The server names a field as REST spells it.
  const worded = detail.replace(/^[a-z_]+(?=: )/, (name) => name.replaceAll("_", " "));
  throw Object.assign(new Error(worded[0].toUpperCase() + worded.slice(1)), { status: response.status });
}

export async function signIn(token) {
  Object.assign(session, await call("POST", "/session", null, { Authorization: `Bearer ${token}` }));
}

/** A session that has ended already is no failure. */
export async function signOut() {
  signingOut = true;
  try {
    await call("DELETE", "/session");
  } catch (error) {
    if (error.status !== 401) throw error;
  } finally {
    signingOut = false;
  }
}

export async function resume() {
  Object.assign(session, await get("/session"));
}

/** An array repeats its name. Null and undefined are left out. */
export function queryString(query = {}) {
  const given = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value !== null && value !== undefined);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}
