import { unwrapped } from './control/settings.ts';
import { quote, UserError } from './errors.ts';

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const TEN_MINUTES_MS = 10 * MINUTE_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
/** How long an agent's window usually is. */
export const WINDOW_MS = 10 * SECOND_MS;

/** From `fromMs` up to but not including `toMs`, in Unix milliseconds. */
export interface TimeRange {
  fromMs: number;
  toMs: number;
}

export function floorTo(timeMs: number, stepMs: number): number {
  return Math.floor(timeMs / stepMs) * stepMs;
}

export function ceilTo(timeMs: number, stepMs: number): number {
  return Math.ceil(timeMs / stepMs) * stepMs;
}

/** The same time as ranges in order, with none overlapping. */
export function joined(ranges: TimeRange[]): TimeRange[] {
  const result: TimeRange[] = [];
  for (const { fromMs, toMs } of ranges.toSorted((a, b) => a.fromMs - b.fromMs)) {
    const last = result.at(-1);
    if (last && fromMs <= last.toMs) last.toMs = Math.max(last.toMs, toMs);
    else if (fromMs < toMs) result.push({ fromMs, toMs });
  }
  return result;
}

/** How long at least one of the ranges lasts. */
export function coveredMs(ranges: TimeRange[]): number {
  return joined(ranges).reduce((totalMs, { fromMs, toMs }) => totalMs + toMs - fromMs, 0);
}

/** A capital M is left out: to some it is a month. */
const UNITS: [spellings: RegExp, unitMs: number][] = [
  [/^([uµμ]s|micros|microseconds?)$/i, 0.001],
  [/^(ms|millis|milliseconds?)$/i, 1],
  [/^(s|secs?|seconds?)$/i, SECOND_MS],
  [/^(m|[Mm]ins?|MINS?|[Mm]inutes?|MINUTES?)$/, MINUTE_MS],
  [/^(h|hrs?|hours?)$/i, HOUR_MS],
  [/^(d|days?)$/i, DAY_MS],
  [/^(w|weeks?)$/i, 7 * DAY_MS],
];

/** A duration such as `90s`, `1h30m`, `2 days` or Java's `PT15M`, or NaN. It may hold a fraction of a millisecond. */
export function durationMsOrNaN(text: string): number {
  const written = unwrapped(text).replace(/^PT.*/i, (iso) => iso.slice(2).toLowerCase());
  if (written === '0') return 0;
  let totalMs = 0;
  const rest = written.replace(/(\d{1,12}(?:\.\d{1,9})?) ?(\p{L}+) ?/guy, (_, amount: string, unit: string) => {
    totalMs += Number(amount) * (UNITS.find(([spellings]) => spellings.test(unit))?.[1] ?? Number.NaN);
    return '';
  });
  return written !== '' && rest === '' ? totalMs : Number.NaN;
}

export function parseDurationMs(text: string): number {
  const durationMs = durationMsOrNaN(text);
  if (durationMs >= 0) return Math.round(durationMs);
  throw new UserError(`${quote(text)} is not a duration. Use a number and a unit (ms, s, m, h, d or w), such as 15m.`);
}

// A "+" that a URL did not escape arrives as a space.
const RFC_3339 = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[-+ ]\d\d:\d\d)$/i;
const LATEST_MS = Date.UTC(3000, 0);
/** As seconds this is the year 5138, and as milliseconds 1973. */
const SMALLEST_UNIX_MS = 1e11;
/**
 * A date such as 20261231, 31.12 or 202612310900, or an age such as 3600. As Unix times, these are before 1977 or after
 * 2600. People do write 0 and 1 for the start of time.
 */
const NO_UNIX_TIME = /^(?![01]$)(\d{1,8}(\.\d+)?|20(\d{10}|\d{12}))$/;

function timeOrNaN(text: string, nowMs: number): number {
  if (/^now$/i.test(text)) return nowMs;
  const [, sign, offset] = /^now\s*([-+ ])\s*(\d.*)$/i.exec(text) ?? [];
  if (sign) return Math.max(0, nowMs + (sign === '-' ? -1 : 1) * Math.round(durationMsOrNaN(offset)));
  if (NO_UNIX_TIME.test(text)) return Number.NaN;
  if (/^\d+(\.\d+)?$/.test(text)) return Math.round(Number(text) * (Number(text) < SMALLEST_UNIX_MS ? 1000 : 1));
  const [, date, time, zone] = RFC_3339.exec(text) ?? [];
  // Date.parse would take 30 February as a day in March.
  if (!date || new Date(date).getUTCDate() !== Number(date.slice(8))) return Number.NaN;
  return Date.parse(`${date}T${time}${zone.toUpperCase().replace(' ', '+')}`);
}

export function parseTimeMs(parameter: string, text: string, nowMs: number): number {
  const timeMs = timeOrNaN(unwrapped(text).replace(/\s+/g, ' '), nowMs);
  if (timeMs >= 0 && timeMs < LATEST_MS) return timeMs;
  throw new UserError(
    `The time ${quote(text)} in "${parameter}" is not valid. Use now, now-1h, RFC 3339 with a zone (2030-01-31T09:00:00Z), or Unix seconds or milliseconds.`,
  );
}

/** Resolves a request's range. A long relative one starts on a whole minute or hour, so that summaries cover it. */
export function parseRange(from: string | undefined, to: string | undefined, nowMs: number): TimeRange {
  const toMs = parseTimeMs('to', to ?? 'now', nowMs);
  const fromMs = from === undefined ? Math.max(0, toMs - HOUR_MS) : parseTimeMs('from', from, nowMs);
  if (fromMs >= toMs) {
    const [start, end] = [fromMs, toMs].map((timeMs) => new Date(timeMs).toISOString());
    throw new UserError(`The range is empty: "from" (${start}) must be before "to" (${end}).`);
  }
  const isRelative = /^now/i.test(unwrapped(from ?? to ?? 'now'));
  if (!isRelative || toMs - fromMs < HOUR_MS) return { fromMs, toMs };
  return { fromMs: floorTo(fromMs, toMs - fromMs >= DAY_MS ? HOUR_MS : MINUTE_MS), toMs };
}

/** RFC 3339, to the second. */
export function formatTime(timeMs: number): string {
  return new Date(timeMs).toISOString().replace(/\.\d+Z$/, 'Z');
}
