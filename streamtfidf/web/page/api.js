// Calls the server. The token travels only in a header, and is kept only for this tab.

const TOKEN = "streamtfidf-token";
const TIMEOUT = 15_000;

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

/** Throws an error with the server's `code` and `message`, or with the code `offline`. */
async function call(path, options) {
  const headers = { ...options.headers, ...(hasToken() && { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` }) };
  let response, reply;
  try {
    response = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(TIMEOUT) });
    reply = await response.json();
  } catch {
    throw Object.assign(new Error("The server does not answer."), { code: "offline" });
  }
  if (!response.ok) throw Object.assign(new Error(reply.message), { code: reply.error, status: response.status });
  return reply;
}

export function get(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return call(`${path}?${new URLSearchParams(given)}`, {});
}

export function post(path, parameters) {
  const body = JSON.stringify(parameters, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  return call(path, { method: "POST", body, headers: { "Content-Type": "application/json" } });
}

/** Makes a function that runs `load` and passes on its outcome, unless it has been called again meanwhile. */
export function newestOnly(load, done, failed) {
  let calls = 0;
  return async () => {
    const mine = ++calls;
    try {
      const reply = await load();
      if (mine === calls) done(reply);
    } catch (error) {
      if (mine === calls) failed(error);
    }
  };
}

export function debounced(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 120);
  };
}
