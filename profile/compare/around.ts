import { UserError } from '../errors.ts';
import { formatTime, HOUR_MS, parseTimeMs, type TimeRange } from '../time.ts';

interface Around {
  at: string;
  from?: string;
  to?: string;
  baseFrom?: string;
  baseTo?: string;
}

/** The times before and after one moment. After it is up to `to`, or an hour; before it is from `from`, or as long. */
export function rangesAround(
  { at, from, to, baseFrom, baseTo }: Around,
  nowMs: number,
): Record<'before' | 'after', TimeRange> {
  if (baseFrom !== undefined || baseTo !== undefined)
    throw new UserError('"at" makes the time before it the base. Leave out "baseFrom" and "baseTo", or "at".');
  const atMs = parseTimeMs('at', at, nowMs);
  const toMs = to === undefined ? Math.min(nowMs, atMs + HOUR_MS) : parseTimeMs('to', to, nowMs);
  const fromMs = from === undefined ? Math.max(0, 2 * atMs - toMs) : parseTimeMs('from', from, nowMs);
  if (toMs <= atMs)
    throw new UserError(
      `"at" (${formatTime(atMs)}) must be before ${to === undefined ? 'now' : `"to" (${formatTime(toMs)})`}.`,
    );
  if (fromMs >= atMs) throw new UserError(`"at" (${formatTime(atMs)}) must be after "from" (${formatTime(fromMs)}).`);
  return { before: { fromMs, toMs: atMs }, after: { fromMs: atMs, toMs } };
}
