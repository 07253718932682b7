// Numbers, times and sizes in the reader's language and time zone.

import { h } from "./dom.js";
import { locale, t } from "./language.js";

const numbers = new Intl.NumberFormat(locale, { maximumFractionDigits: 1 });
const compacts = new Intl.NumberFormat(locale, { notation: "compact" });
const dates = new Intl.DateTimeFormat(locale, { month: "short", day: "numeric" });
const clocks = new Intl.DateTimeFormat(locale, { timeStyle: "medium", hourCycle: "h23" });
const stamps = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

/** @param {number} value */
export const number = (value) => numbers.format(value);

/** @param {number} value */
export const compact = (value) => compacts.format(value);

/** The time of day, with the date unless it is today's. @param {number} ms */
export function clock(ms) {
  const isToday = new Date(ms).toDateString() === new Date().toDateString();
  return isToday ? clocks.format(ms) : `${dates.format(ms)} ${clocks.format(ms).slice(0, -3)}`;
}

/** @param {number} ms */
export const time = (ms) => h("time", { datetime: new Date(ms).toISOString(), title: stamps.format(ms) }, clock(ms));

/** A duration in its two largest units. @param {number} ms */
export function duration(ms) {
  const { ms: milli, s, min, h: hour, d } = t.units;
  const seconds = Math.round(ms / 1000);
  /** @type {(count: number, size: number, large: string, small: string) => string} */
  const pair = (count, size, large, small) =>
    `${Math.floor(count / size)} ${large}${count % size ? ` ${count % size} ${small}` : ""}`;
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ${milli}`;
  if (seconds < 60) return `${ms < 10_000 ? number(ms / 1000) : seconds} ${s}`;
  if (seconds < 3600) return pair(seconds, 60, min, s);
  if (seconds < 86_400) return pair(Math.round(seconds / 60), 60, hour, min);
  return pair(Math.round(seconds / 3600), 24, d, hour);
}

/** A duration rounded up to whole seconds, for estimates. @param {number} ms */
export const roughly = (ms) => duration(Math.max(1, Math.ceil(ms / 1000)) * 1000);

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(count, 1)) / 3));
  return `${number(count / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {unknown} value */
export const scalar = (value) => (typeof value === "string" ? value : JSON.stringify(value));
