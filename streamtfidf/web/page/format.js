// Numbers and times, in the reader's locale.

const numbers = (options) => new Intl.NumberFormat(undefined, options).format;

export const whole = numbers({ maximumFractionDigits: 0 });
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const roughly = numbers({ maximumSignificantDigits: 2 });
export const percent = numbers({ style: "percent", maximumSignificantDigits: 2 });
export const counted = (count, noun, plural = `${noun}s`) => `${whole(count)} ${count === 1 ? noun : plural}`;

/** Rounds down, so that a score never seems to reach a threshold that it misses. */
export const score = (value) => (Math.floor(value * 100 + 1e-7) / 100).toFixed(2);

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const UNITS = [["second", 1000], ["minute", MINUTE], ["hour", HOUR], ["day", DAY]];

/** Milliseconds in the largest unit that fits, rounded down. */
export function duration(length) {
  const [unit, size] = UNITS.findLast(([, size]) => size <= length) ?? UNITS[0];
  return counted(Math.floor(length / size), unit);
}

/** A duration as it reads after "the last" or "per". */
export const period = (length) => duration(length).replace(/^1 /, "");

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

export const datedInFull = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
