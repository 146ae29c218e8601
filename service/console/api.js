// The public HTTP API, and the token that goes with each request.

import { ask, el, field, note } from "./dom.js";

const TOKEN = "roadcast-token";
const PATIENCE_MS = 120_000;

class Refusal extends Error {
  constructor(status, detail) {
    super(
      Array.isArray(detail)
        ? detail.map((fault) => `${fault.loc.at(-1)}: ${fault.msg}`).join("; ")
        : detail,
    );
    this.status = status;
  }
}

async function request(path, options = {}) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = {
    "Content-Type": "application/json",
    ...(token && { Authorization: `Bearer ${token}` }),
  };
  const response = await fetch(path, {
    ...options,
    headers,
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Refusal(0, "the service is not answering");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `the service answered ${response.status}`);
}

export const get = async (path, query = {}) =>
  (await request(`${path}?${new URLSearchParams(query)}`)).json();

/** If the service wants a token, this asks for one and tries again. */
export async function send(method, path, body) {
  const attempt = async () => (await request(path, { method, body: JSON.stringify(body) })).json();
  try {
    return await attempt();
  } catch (error) {
    let reply;
    if (error.status === 401 && (await askForToken(async () => (reply = await attempt()))))
      return reply;
    throw error;
  }
}

/** A plain link would go without the token. */
export async function download(path) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  el("a", { href, download: path }).click();
  URL.revokeObjectURL(href);
}

/** `check` tries the token out. One that it refuses is not kept. */
export function askForToken(check) {
  const content = [
    note("Kept in this tab until you close it. Leave it empty to forget the present one."),
    field("API token", { name: "token", type: "password", autocomplete: "off", pattern: "[ -~]*" }),
  ];
  return ask("Enter a token", content, "Use token", async ({ token }) => {
    sessionStorage.setItem(TOKEN, token.trim());
    try {
      await check();
    } catch (error) {
      if (error.status !== 401) throw error;
      sessionStorage.removeItem(TOKEN);
      throw new Refusal(401, "That token was not accepted.");
    }
  });
}
