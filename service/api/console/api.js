// The console's only way to the server.

/** Who is signed in: name, role, entity and csrf. */
export const session = {};

export const isAdmin = () => session.role === "admin";
export const seesAll = () => session.entity === null;

export const get = (path, query) => call("GET", path + queryString(query));
export const ofEntity = (entity, rest = "") => `/entities/${encodeURIComponent(entity)}${rest}`;

export async function call(method, path, body, headers = {}) {
  const response = await fetch(`v1${path}`, {
    method,
    cache: "no-store",
    headers: { "Content-Type": "application/json", "X-CSRF-Token": session.csrf, ...headers },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server does not answer.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  if (response.status === 401 && session.role) dispatchEvent(new Event("signed-out"));
  const detail = answer?.detail ?? `the server answered ${response.status}`;
  throw Object.assign(new Error(detail[0].toUpperCase() + detail.slice(1)), {
    status: response.status,
  });
}

export async function signIn(token) {
  Object.assign(session, await call("POST", "/session", null, { Authorization: `Bearer ${token}` }));
}

export async function resume() {
  Object.assign(session, await get("/session"));
}

export function queryString(query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}
