// Calls the server. The token travels only in a header, and is kept only for this tab.

import { remembered } from "./storage.js";

const TIMEOUT = 15_000;

export const token = remembered("sessionStorage", "streamtfidf-token");

/** Throws an error with the server's `code`, `status` and `message`, or with the code `offline`. */
async function call(path, options) {
  const headers = { ...options.headers, ...(token.value && { Authorization: `Bearer ${token.value}` }) };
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

/** Leaves out the parameters that have no value. */
export const queryString = (parameters) =>
  new URLSearchParams(Object.entries(parameters).filter(([, value]) => (value ?? "") !== "")).toString();

export const get = (path, parameters = {}) => call(`${path}?${queryString(parameters)}`, {});

export function post(path, parameters) {
  const body = JSON.stringify(parameters, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  return call(path, { method: "POST", body, headers: { "Content-Type": "application/json" } });
}

/** Whether the server has refused the request itself, so that asking again would not help. */
export const isRefusal = (error) => error.status >= 400 && error.status < 500;

/** Gives null in place of a refusal. */
export const optional = (request) => request.catch((error) => (isRefusal(error) ? null : Promise.reject(error)));

export function debounced(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 120);
  };
}
