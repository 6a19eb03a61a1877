import { DAY_MS, HOUR_MS, MINUTE_MS } from '../profile/time.ts';

/**
 * Stacks are numbered afresh each day. Each service's day starts at its own minute of the first hour of the UTC day,
 * so that they do not all turn over at once.
 */
export function dayStartMs(serviceId: number, day: number): number {
  return day * DAY_MS + ((serviceId * 37) % 60) * MINUTE_MS;
}

export function serviceDay(serviceId: number, timeMs: number): number {
  return utcDay(timeMs - dayStartMs(serviceId, 0));
}

export function utcDay(timeMs: number): number {
  return Math.floor(timeMs / DAY_MS);
}

/** From when the windows of every service are whole, if `day` is the oldest one kept. */
export function wholeFromMs(day: number): number {
  return day * DAY_MS + HOUR_MS;
}

/** The oldest day to keep so that windows are whole from `timeMs` on. */
export function oldestDayFor(timeMs: number): number {
  return utcDay(timeMs - HOUR_MS);
}
