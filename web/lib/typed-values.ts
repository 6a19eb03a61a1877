import { formatDateTime } from './format.ts';

// What people type into fields, and what the API takes for it. The API takes no time without a zone.

const LOCAL_TIME = /^(\d{4}-\d\d-\d\d)?(?:(?:^|[ T])(\d\d?):(\d\d)(?::(\d\d))?)?$/;

/** A local time on the written day, or on the day of `todayMs`. NaN if there is no such time. */
function localMs(text: string, todayMs: number, addedDays = 0): number {
  const match = text === '' ? null : LOCAL_TIME.exec(text);
  if (!match) return Number.NaN;
  const [, day = formatDateTime(todayMs).slice(0, 10), hour = '0', minute = '00', second = '00'] = match;
  const time = new Date(`${day}T${hour.padStart(2, '0')}:${minute}:${second}`);
  // Date takes 30 February as a day in March.
  if (Number.isNaN(time.getTime()) || !formatDateTime(time.getTime()).startsWith(day)) return Number.NaN;
  return time.setDate(time.getDate() + addedDays);
}

const hasDay = (text: string): boolean => text.includes('-');

/** Reads `2030-01-31 14:23`, `2030-01-31` or `14:23` as local time. A time alone is its latest occurrence. */
export function toApiTime(text: string, nowMs = Date.now()): string {
  const timeMs = localMs(text, nowMs, !hasDay(text) && localMs(text, nowMs) > nowMs ? -1 : 0);
  return Number.isNaN(timeMs) ? text : String(timeMs);
}

/** The same for the end of a range. A time alone follows the start, and the start's own day means the whole of it. */
export function toApiEnd(text: string, from: string, nowMs = Date.now()): string {
  const fromMs = /^\d{13}$/.test(from) ? Number(from) : Number.NaN;
  if (Number.isNaN(fromMs) || Number.isNaN(localMs(text, fromMs))) return toApiTime(text, nowMs);
  const [sameDayMs, nextDayMs] = [0, 1].map((days) => localMs(text, fromMs, days));
  const isWholeDay = !text.includes(':') && sameDayMs <= fromMs && nextDayMs > fromMs;
  const isPastMidnight = !hasDay(text) && sameDayMs <= fromMs && nextDayMs <= nowMs;
  return String(isWholeDay || isPastMidnight ? nextDayMs : sameDayMs);
}

const ZONED_TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)/g;

/** A sentence of the server's, with its times in the browser's zone like all others on the page. */
export function withLocalTimes(text: string): string {
  return text.replace(ZONED_TIME, (time) => (Number.isNaN(Date.parse(time)) ? time : formatDateTime(Date.parse(time))));
}

/** A time of the API's, as a field shows it. */
export function shownTime(text: string): string {
  if (/^(\d{10}|\d{13})$/.test(text)) return formatDateTime(Number(text.padEnd(13, '0')));
  return withLocalTimes(text);
}

/** Reads `1000`, `1,000`, `1 000`, `2.5k` or `3M`. Undefined unless it is a number above zero. */
export function parseCount(text: string): number | undefined {
  const [, digits, suffix] = /^((?:\d{1,3}(?:[, _']\d{3})+|\d+)(?:\.\d+)?(?:e\+?\d\d?)?) ?([kKM]?)$/.exec(text) ?? [];
  const count = Number(digits?.replace(/[, _']/g, '')) * (suffix === 'M' ? 1e6 : suffix ? 1e3 : 1);
  return count > 0 ? count : undefined;
}
