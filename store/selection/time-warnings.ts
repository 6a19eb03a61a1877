import { EVERY_SERVICE, scopeName } from '../../profile/rules.ts';
import type { TimeRange } from '../../profile/time.ts';
import { stopsDuring } from '../control/stops.ts';
import type { Queries } from '../database.ts';

const MAX_NAMED = 3;

export const timeText = (timeMs: number): string => `${new Date(timeMs).toISOString().slice(0, 19)}Z`;

/** Explains the gaps that stops left in a range, which would otherwise pass for idle time. */
export async function stopWarnings(
  sql: Queries,
  range: TimeRange,
  selected: { service: { name: string } }[],
): Promise<string[]> {
  const wanted = new Set([EVERY_SERVICE, ...selected.map(({ service }) => service.name)]);
  const stops = (await stopsDuring(sql, range)).filter(({ service }) => wanted.has(service));
  if (stops.length === 0) return [];
  const named = stops.slice(0, MAX_NAMED).map(({ service, fromMs, toMs }) => {
    const time = toMs === null ? `since ${timeText(fromMs)}` : `from ${timeText(fromMs)} to ${timeText(toMs)}`;
    return `for ${scopeName(service)} ${time}`;
  });
  if (stops.length > named.length) named.push(`and ${stops.length - named.length} more times`);
  return [`Totals read low where sampling was switched off: ${named.join('; ')}.`];
}
