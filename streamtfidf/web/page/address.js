// The address names the view and all its choices, as in #/story?id=7&scope=acme. Browsers never send that part.

import { queryString } from "./api.js";

export const PAGE_SIZE = 20;

/** The address's parameters, with the name of its `view`. `page` counts from 1. */
export function here() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const given = Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value));
  return { ...given, view, page: Math.max(parseInt(given.page) || 1, 1) };
}

/** The address of a view. It keeps the present scope unless it is given another. */
export function addressOf(view, { page, ...parameters } = {}) {
  const query = queryString({ ...parameters, scope: parameters.scope ?? here().scope, page: page > 1 ? page : null });
  return `#/${view}${query && `?${query}`}`;
}

/** The present address with some parameters changed. It leads to the first page unless it is given another. */
export function changed(changes) {
  const { view, ...parameters } = here();
  return addressOf(view, { ...parameters, page: 1, ...changes });
}

/** The parameters that ask the server for the present page of a list. */
export const paging = () => ({ k: PAGE_SIZE, offset: (here().page - 1) * PAGE_SIZE });
