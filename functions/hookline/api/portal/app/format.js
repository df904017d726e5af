// Numbers, times and outcomes as people read them.

export const BRAND = document.documentElement.dataset.brand;

const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short" };
const CLOCK_ONLY = new Intl.DateTimeFormat(undefined, CLOCK);
const THIS_YEAR = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...CLOCK });
const ANY_YEAR = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric", ...CLOCK });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const UNITS = { day: 86_400, hour: 3_600, minute: 60, second: 1 };

export const number = (value) => value.toLocaleString();

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");

export const clockTime = (time) => CLOCK_ONLY.format(new Date(time));

export const day = (date) => DAY.format(new Date(date));

export function dateTime(time) {
  const date = new Date(time);
  return (date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : ANY_YEAR).format(date);
}

/** Returns a duration in its largest whole unit: "3 hours". */
export function span(seconds) {
  const [unit, size] = Object.entries(UNITS).find(([, size]) => seconds >= size) ?? ["second", 1];
  return count(Math.floor(seconds / size), unit);
}

export function fromNow(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  if (Math.abs(seconds) < 60) return seconds > 1 ? "In under a minute" : "Just now";
  return seconds > 0 ? `In ${span(seconds)}` : `${span(-seconds)} ago`;
}

export const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

export const succeeded = ({ status }) => status >= 200 && status < 300;

/** Describes an attempt. An error is shown alone, since a timeout names its own duration. */
export const outcome = ({ status, error, duration_ms }) => error ?? `HTTP ${status} in ${duration(duration_ms)}`;
