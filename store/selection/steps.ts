import { groupBy } from '../../profile/lists.ts';
import { isSnapshot } from '../../profile/profile-types.ts';
import { DAY_MS, HOUR_MS, joined, MINUTE_MS, SECOND_MS, type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import { changeTimesMs } from '../control/changes.ts';
import { FINE_TOTALS_SPAN_MS } from '../instance-totals.ts';
import { listCutWindows, longestUsualWindowMs } from '../read/window-times.ts';
import type { WindowRow } from '../windows.ts';
import { stepFor } from './buckets.ts';
import type { Reader } from './reader.ts';
import { hasJvmDetail, hasWindows, type Scope, seriesChoiceOf } from './scope.ts';
import { fitsInWindows, seriesWindows } from './sources.ts';

/** Most windows to read for a finer step than summaries or totals give: when adding up counts, and when reading samples. */
const FINE_SUM_WINDOWS = 50_000;
const FINE_SAMPLE_WINDOWS = 2000;
/** A change of rules reaches the JVMs within this, and an expiry may be logged this much later. */
const CHANGE_TRAVELS_MS = 15 * SECOND_MS;

/** The shortest step that holds whole windows. In steps of 10 s, a client that sends every 15 s would read half too high. */
async function windowGrainMs({ sql }: Reader, scope: Scope): Promise<number> {
  const windowSeconds = Math.round((await longestUsualWindowMs(sql, seriesChoiceOf(scope))) / SECOND_MS);
  if (windowSeconds * SECOND_MS <= WINDOW_MS) return WINDOW_MS;
  return 30 % windowSeconds === 0 ? 30 * SECOND_MS : MINUTE_MS;
}

/** Chooses the step: as fine as was asked for, if the data that remains and a quick answer allow. */
export async function chooseStep(
  reader: Reader,
  scope: Scope,
  points: number,
  readsSamples: boolean,
): Promise<{ stepMs: number; useTotals: boolean }> {
  const { services, range } = scope;
  const expiredGrainMs = hasWindows(scope) ? 1 : hasJvmDetail(scope) ? HOUR_MS : DAY_MS;
  const hasSeries = services.some(({ series }) => series.length > 0);
  const useTotals =
    !readsSamples && hasSeries && (expiredGrainMs > 1 || seriesWindows(scope.services, scope.range) > FINE_SUM_WINDOWS);
  const hasHourlyTotals = services.some(({ service }) => range.fromMs < service.totalsHourlyUntilMs);
  const grainMs = Math.max(expiredGrainMs, useTotals ? (hasHourlyTotals ? HOUR_MS : FINE_TOTALS_SPAN_MS) : 1);
  // In a shorter step, only some of the processes would have reported a snapshot.
  const stepMs = stepFor(range, points, Math.max(grainMs, isSnapshot(scope.type) ? MINUTE_MS : 1));
  if (stepMs >= MINUTE_MS) return { stepMs, useTotals };
  const isAffordable = await fitsInWindows(reader, scope, readsSamples ? FINE_SAMPLE_WINDOWS : FINE_SUM_WINDOWS);
  return {
    stepMs: isAffordable ? stepFor(range, points, await windowGrainMs(reader, scope)) : MINUTE_MS,
    useTotals,
  };
}

/** The whole range if it has few windows, else the moments around each change of rules. */
async function stretchesWithCuts(reader: Reader, scope: Scope, stepMs: number): Promise<TimeRange[]> {
  const { range } = scope;
  const isSmall =
    stepMs < MINUTE_MS ||
    (seriesWindows(scope.services, scope.range) <= FINE_SUM_WINDOWS &&
      (await fitsInWindows(reader, scope, FINE_SUM_WINDOWS)));
  if (isSmall) return [range];
  const around = ({ fromMs, toMs }: TimeRange): TimeRange => ({
    fromMs: fromMs - CHANGE_TRAVELS_MS,
    toMs: toMs + CHANGE_TRAVELS_MS,
  });
  const timesMs = await changeTimesMs(reader.sql, around(range));
  return joined(timesMs.map((timeMs) => around({ fromMs: timeMs, toMs: timeMs })));
}

/**
 * By service id, the windows that belong in the step before the one they start in. A change of settings cuts a window
 * in two, and a step that held its later part beside the next whole window would read up to twice as high.
 */
export async function cutWindows(reader: Reader, scope: Scope, stepMs: number): Promise<Map<number, WindowRow[]>> {
  // In an hour, that is under a third of a percent.
  if (stepMs >= HOUR_MS || isSnapshot(scope.type)) return new Map();
  const stretches = await stretchesWithCuts(reader, scope, stepMs);
  if (stretches.length === 0) return new Map();
  const windows = await listCutWindows(reader.sql, seriesChoiceOf(scope), stretches, stepMs);
  // Later ones may not be among those that the buckets are filled from.
  const lastSerials = new Map(scope.services.map(({ service }) => [service.id, service.lastSerial]));
  return groupBy(
    windows.filter(({ serviceId, serial }) => serial <= (lastSerials.get(serviceId) ?? 0)),
    ({ serviceId }) => serviceId,
  );
}
