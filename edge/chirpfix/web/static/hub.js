// Requests to the hub, with the map's token or the phone's key.

const PATIENCE_MS = 6000; // the hub answers within a second, and a network that has gone never does
const POST_PATIENCE_MS = 120_000;
const storageKey = `chirpfix ${location.pathname}`;

/** The hub answered, and said no. `status` is 401 for a wrong secret. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const hasSecret = () => Boolean(localStorage.getItem(storageKey));
export const keepSecret = (secret) => localStorage.setItem(storageKey, secret);
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** A link carries its secret after the #, which is never sent anywhere. It leaves the address bar at once. */
function takeSecretFromLink() {
  if (!location.hash) return;
  keepSecret(location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}
takeSecretFromLink();
addEventListener("hashchange", () => {
  takeSecretFromLink();
  location.reload();
});
const secret = localStorage.getItem(storageKey) ?? "";

export async function request(path, options = {}, patienceMs = PATIENCE_MS) {
  const headers = { Authorization: `Bearer ${secret}` };
  const response = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(patienceMs) });
  if (response.ok) return response;
  const refused = [400, 401].includes(response.status);
  throw refused ? new Refusal((await response.json()).problem, response.status) : new Error(response.statusText);
}

export const get = async (path) => (await request(path)).json();

export async function post(path, value = null) {
  const body = value instanceof Blob ? value : JSON.stringify(value);
  return (await request(path, { method: "POST", body }, POST_PATIENCE_MS)).json();
}

export const explain = (error) => (error instanceof Refusal ? error.message : "The hub did not answer. Try again.");
