import { parseRange, parseTimeMs, SECOND_MS, type TimeRange } from '../../profile/time.ts';

/** A `Date` header is cut to the second, and takes time to arrive. */
const LEAST_SKEW_MS = 3 * SECOND_MS;

let skewMs = 0;
let pinnedMs: number | undefined;

/** Learns from an answer's `Date` header how far the browser's clock is off. */
export function followServerClock(date: string | null): void {
  const aheadMs = Date.parse(date ?? '') + SECOND_MS - Date.now();
  if (!Number.isNaN(aheadMs)) skewMs = Math.abs(aheadMs) < LEAST_SKEW_MS ? 0 : aheadMs;
}

export function serverNowMs(): number {
  return Date.now() + skewMs;
}

/** Lets `now` move on. Until then it stands still, so that all that is on a page covers one range. */
export function unpinNow(): void {
  pinnedMs = undefined;
}

/** Undefined if the range is not valid; the server then says why. */
export function resolveRange(from: string, to: string, nowMs = serverNowMs()): TimeRange | undefined {
  try {
    return parseRange(from, to, nowMs);
  } catch {
    return undefined;
  }
}

/** RFC 3339, since the API takes a small number for seconds. */
export function apiTime(timeMs: number): string {
  return new Date(timeMs).toISOString();
}

interface Times {
  from?: string;
  to?: string;
  baseFrom?: string;
  baseTo?: string;
}

/** A request's parameters, with the pinned time in place of `now`. */
export function withPinnedTimes<Parameters extends Times>(parameters: Parameters): Parameters {
  const { from, to, baseFrom, baseTo } = parameters;
  if (!from) return parameters;
  pinnedMs ??= serverNowMs();
  try {
    const range = parseRange(from, to, pinnedMs);
    return {
      ...parameters,
      from: apiTime(range.fromMs),
      to: apiTime(range.toMs),
      baseFrom: baseFrom && apiTime(parseRange(baseFrom, baseTo || to, pinnedMs).fromMs),
      baseTo: baseTo && apiTime(parseTimeMs('baseTo', baseTo, pinnedMs)),
    };
  } catch {
    // The server words the mistake.
    return parameters;
  }
}
