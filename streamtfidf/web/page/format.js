// Numbers and times, in the reader's locale.

const numbers = (options) => new Intl.NumberFormat(undefined, options).format;

export const whole = numbers({ maximumFractionDigits: 0 });
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = numbers({ style: "percent", maximumSignificantDigits: 2 });
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Rounds down, so that a score never seems to reach a threshold that it misses. */
export const score = (value) => (Math.floor(value * 100 + 1e-7) / 100).toFixed(2);

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** With as much of the date and the time as an axis of this length needs. */
export function moment(time, length = DAY) {
  const date = { month: "short", day: "numeric" };
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  let parts = { ...date, ...clock };
  if (length < 30 * MINUTE) parts = { ...clock, second: "2-digit" };
  else if (length < 12 * HOUR) parts = clock;
  else if (length > 60 * DAY) parts = { ...date, year: "numeric" };
  return new Date(time).toLocaleString(undefined, parts);
}

/** A document's time. One from another year says so. */
export const dated = (time) => moment(time, new Date(time).getFullYear() === new Date().getFullYear() ? DAY : Infinity);

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
