import { labelValue } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { isSnapshot, sum } from '../../profile/model.ts';
import { DAY_MS, HOUR_MS, joined, MINUTE_MS, SECOND_MS, type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import { changeTimesMs } from '../control/changes.ts';
import { type Counts, sumCounts } from '../counts.ts';
import { FINE_TOTALS_SPAN_MS } from '../instance-totals.ts';
import { listCutWindows, longestUsualWindowMs } from '../read/window-times.ts';
import type { WindowRow } from '../windows.ts';
import { fillBuckets } from './averages.ts';
import { type Buckets, stepFor } from './buckets.ts';
import { latestExpiryMs } from './kept-range.ts';
import type { Reader } from './reader.ts';
import { type SelectedService, type Selection, seriesChoiceOf, withService } from './selection.ts';
import { fitsInWindows } from './sources.ts';
import { readSums } from './sums.ts';

/** Most windows to read for a finer step than summaries or totals give: when adding up counts, and when reading samples. */
const FINE_SUM_WINDOWS = 50_000;
const FINE_SAMPLE_WINDOWS = 2000;
/** A change of rules reaches the JVMs within this, and an expiry may be logged this much later. */
const CHANGE_TRAVELS_MS = 15 * SECOND_MS;

/** How long the selected series live in the range, in windows. */
function seriesWindows({ services, range }: Selection): number {
  const series = services.flatMap((selected) => selected.series);
  return (
    sum(series.map(({ firstMs, lastMs }) => Math.min(lastMs, range.toMs) - Math.max(firstMs, range.fromMs))) / WINDOW_MS
  );
}

/** The shortest step that holds whole windows. In steps of 10 s, a client that sends every 15 s would read half too high. */
async function windowGrainMs({ sql }: Reader, selection: Selection): Promise<number> {
  const windowSeconds = Math.round((await longestUsualWindowMs(sql, seriesChoiceOf(selection))) / SECOND_MS);
  if (windowSeconds * SECOND_MS <= WINDOW_MS) return WINDOW_MS;
  return 30 % windowSeconds === 0 ? 30 * SECOND_MS : MINUTE_MS;
}

/** Chooses the step: as fine as was asked for, if the data that remains and a quick answer allow. */
export async function chooseStep(
  reader: Reader,
  selection: Selection,
  points: number,
  readsSamples: boolean,
): Promise<{ stepMs: number; useTotals: boolean }> {
  const { services, range } = selection;
  const expiredGrainMs =
    range.fromMs < latestExpiryMs(services, 'hoursFromMs')
      ? DAY_MS
      : range.fromMs < latestExpiryMs(services, 'windowsFromMs')
        ? HOUR_MS
        : 1;
  const hasSeries = services.some(({ series }) => series.length > 0);
  const useTotals = !readsSamples && hasSeries && (expiredGrainMs > 1 || seriesWindows(selection) > FINE_SUM_WINDOWS);
  const hasHourlyTotals = services.some(({ service }) => range.fromMs < service.totalsHourlyUntilMs);
  const grainMs = Math.max(expiredGrainMs, useTotals ? (hasHourlyTotals ? HOUR_MS : FINE_TOTALS_SPAN_MS) : 1);
  // In a shorter step, only some of the processes would have reported a snapshot.
  const stepMs = stepFor(range, points, Math.max(grainMs, isSnapshot(selection.type) ? MINUTE_MS : 1));
  if (stepMs >= MINUTE_MS) return { stepMs, useTotals };
  const isAffordable = await fitsInWindows(reader, selection, readsSamples ? FINE_SAMPLE_WINDOWS : FINE_SUM_WINDOWS);
  return {
    stepMs: isAffordable ? stepFor(range, points, await windowGrainMs(reader, selection)) : MINUTE_MS,
    useTotals,
  };
}

/** The whole range if it has few windows, else the moments around each change of rules. */
async function stretchesWithCuts(reader: Reader, selection: Selection, stepMs: number): Promise<TimeRange[]> {
  const { range } = selection;
  const isSmall =
    stepMs < MINUTE_MS ||
    (seriesWindows(selection) <= FINE_SUM_WINDOWS && (await fitsInWindows(reader, selection, FINE_SUM_WINDOWS)));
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
export async function cutWindows(
  reader: Reader,
  selection: Selection,
  stepMs: number,
): Promise<Map<number, WindowRow[]>> {
  // In an hour, that is under a third of a percent.
  if (stepMs >= HOUR_MS || isSnapshot(selection.type)) return new Map();
  const stretches = await stretchesWithCuts(reader, selection, stepMs);
  if (stretches.length === 0) return new Map();
  const windows = await listCutWindows(reader.sql, seriesChoiceOf(selection), stretches, stepMs);
  // Later ones may not be among those that the buckets are filled from.
  const lastSerials = new Map(selection.services.map(({ service }) => [service.id, service.lastSerial]));
  return groupBy(
    windows.filter(({ serviceId, serial }) => serial <= (lastSerials.get(serviceId) ?? 0)),
    ({ serviceId }) => serviceId,
  );
}

/** The value of the label that splits the timeline, for each group and each series. */
export function splitNames(
  { service, wholeGroups, series }: SelectedService,
  splitBy = '',
): Record<'ofGroups' | 'ofSeries', Map<number, string>> & {
  ofRow(row: { groupId: number; seriesId?: number }): string;
} {
  const [ofGroups, ofSeries] = [wholeGroups, series].map(
    (owners) => new Map(owners.map(({ id, labels }) => [id, labelValue(withService(service, labels), splitBy)])),
  );
  return {
    ofGroups,
    ofSeries,
    ofRow: ({ groupId, seriesId = 0 }) => ofGroups.get(groupId) ?? ofSeries.get(seriesId) ?? '',
  };
}

/** Fills buckets with whole weights. */
export function addWeights(
  reader: Reader,
  selection: Selection,
  buckets: Buckets,
  options: { splitBy?: string; useTotals: boolean },
): Promise<Counts> {
  return fillBuckets(reader, selection, buckets, (scaled, into) => addSums(reader, scaled, into, options));
}

async function addSums(
  reader: Reader,
  selection: Selection,
  buckets: Buckets,
  { splitBy, useTotals }: { splitBy?: string; useTotals: boolean },
): Promise<Counts> {
  const cut = await cutWindows(reader, selection, buckets.stepMs);
  let counts = sumCounts();
  for (const selected of selection.services) {
    const names = splitNames(selected, splitBy);
    const sums = await readSums(reader, selected, selection.range, { stepMs: buckets.stepMs, useTotals });
    for (const owner of ['ofGroups', 'ofSeries'] as const) {
      for (const { ownerId, startMs, weight } of sums[owner])
        buckets.add(names[owner].get(ownerId) ?? '', startMs, weight);
    }
    for (const window of cut.get(selected.service.id) ?? [])
      buckets.moveBack(names.ofRow(window), window.startMs, window.weight);
    counts = sumCounts([counts], sums.ofGroups, sums.ofSeries);
    await reader.checkpoint();
  }
  return counts;
}
