// The server's API: the token, requests, keyed commands and streams of events.

import { save } from "./dom.js";
import { said, t } from "./language.js";
import { update } from "./store.js";

const KEPT_AS = "eneros.token";
const RETRY_MS = [300, 1000, 2500];
/** The server pings every 15 s, so a stream that is silent for this long is dead. */
const SILENCE_MS = 35_000;

/** The server's answer was no. Any other error means that no answer came. */
export class Refusal extends Error {
  constructor(status, body) {
    super(body.detail);
    Object.assign(this, body, { status });
  }
}

export const pause = (ms) => new Promise((done) => setTimeout(done, ms));
export const whyNot = (error) =>
  error instanceof Refusal ? said(error, "detail") : t("No answer came.");

/** The token in a link that the server printed, if the text is or holds one. */
function tokenInLink(text) {
  const [, token] = /#token=(\S+)/.exec(text) ?? [];
  try {
    return token && decodeURIComponent(token);
  } catch {
    return token;
  }
}

/** It is kept for this tab only, and is taken out of the address bar at once. */
export function takeTokenFromLink() {
  if (!tokenInLink(location.hash)) return false;
  keepToken(location.hash);
  history.replaceState(null, "", location.pathname);
  return true;
}

export const hasToken = () => Boolean(sessionStorage.getItem(KEPT_AS));
/** All else that the tab has kept is that person's, and goes too. */
export const forgetToken = () => sessionStorage.clear();

/** `given` is a token or its link. A header takes bytes, and no control characters. */
export function keepToken(given) {
  const bytes = new TextEncoder().encode(tokenInLink(given) ?? given.trim());
  const token = String.fromCharCode(...bytes.filter((byte) => byte >= 32));
  if (token !== sessionStorage.getItem(KEPT_AS)) forgetToken();
  sessionStorage.setItem(KEPT_AS, token);
}

async function send(path, { method = "GET", body, key, signal } = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(KEPT_AS)}` };
  if (key) headers["Idempotency-Key"] = key;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/${path}`, {
    method,
    headers,
    signal,
    body: JSON.stringify(body),
  });
  if (response.ok) return response;
  // A proxy's own page is not JSON and throws here, rightly: it says nothing of the command.
  const refusal = new Refusal(response.status, await response.json());
  if (response.status === 401) {
    forgetToken();
    update({ connection: "signed_out", refusal });
  }
  throw refusal;
}

export const request = async (path, options) => (await send(path, options)).json();
export const get = (path, signal) => request(path, { signal });
export const post = (path, body, signal) => request(path, { method: "POST", body, signal });
/** The server stops a tool whose `signal` has been aborted. */
export const callTool = (name, given, signal) => post(`tools/${name}`, given, signal);
export const saveFrom = async (path, name) => save(await (await send(path)).blob(), name);

export const newKey = () =>
  [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");

/**
 * Tries again, a few times, when no answer came. Each try must carry the same key, so that the
 * server does the work once. It gives up soon: a command must not land minutes after it was meant.
 */
export async function persistently(attempt) {
  for (const ms of RETRY_MS) {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof Refusal) throw error;
      await pause(ms);
    }
  }
  return attempt();
}

/** Server-sent events as [name, data]. EventSource will not do, as it cannot send the token. */
export async function* events(path, options = {}) {
  const ending = new AbortController();
  const signal = AbortSignal.any([ending.signal, options.signal].filter(Boolean));
  const wait = () => setTimeout(() => ending.abort(), SILENCE_MS);
  let [silence, unread] = [wait(), ""];
  try {
    const response = await send(path, { ...options, signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk; !(chunk = await reader.read()).done;) {
      clearTimeout(silence);
      silence = wait();
      const blocks = (unread + chunk.value).split("\n\n");
      unread = blocks.pop();
      for (const lines of blocks.map((block) => block.split("\n"))) {
        const field = (name) => lines.find((line) => line.startsWith(name))?.slice(name.length);
        const [name, data] = [field("event: ") ?? "ping", JSON.parse(field("data: ") ?? "null")];
        if (name === "error") throw new Refusal(data.status, data);
        yield [name, data];
      }
    }
  } finally {
    clearTimeout(silence);
    ending.abort();
  }
}
