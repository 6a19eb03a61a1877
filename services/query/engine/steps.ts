import { labelValue } from '../../../profile/labels.ts';
import { isSnapshot, sum } from '../../../profile/model.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, WINDOW_MS } from '../../../profile/time.ts';
import { type Counts, sumCounts } from '../../../store/counts.ts';
import { FINE_TOTALS_SPAN_MS } from '../../../store/instance-totals.ts';
import { fillBuckets } from './averages.ts';
import { type Buckets, stepFor } from './buckets.ts';
import { latestExpiryMs } from './kept-range.ts';
import type { Reader } from './reader.ts';
import { type SelectedService, type Selection, withService } from './selection.ts';
import { fitsInWindows } from './sources.ts';
import { readSums } from './sums.ts';

/** Most windows to read for a finer step than summaries or totals give: when adding up counts, and when reading samples. */
const FINE_SUM_WINDOWS = 50_000;
const FINE_SAMPLE_WINDOWS = 2000;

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
  const series = services.flatMap((selected) => selected.series);
  const seriesMs = sum(
    series.map(({ firstMs, lastMs }) => Math.min(lastMs, range.toMs) - Math.max(firstMs, range.fromMs)),
  );
  const useTotals =
    !readsSamples && series.length > 0 && (expiredGrainMs > 1 || seriesMs / WINDOW_MS > FINE_SUM_WINDOWS);
  const hasHourlyTotals = services.some(({ service }) => range.fromMs < service.totalsHourlyUntilMs);
  const grainMs = Math.max(expiredGrainMs, useTotals ? (hasHourlyTotals ? HOUR_MS : FINE_TOTALS_SPAN_MS) : 1);
  // In a shorter step, only some of the processes would have reported a snapshot.
  const stepMs = stepFor(range, points, Math.max(grainMs, isSnapshot(selection.type) ? MINUTE_MS : 1));
  const isAffordable =
    stepMs >= MINUTE_MS ||
    (await fitsInWindows(reader, selection, readsSamples ? FINE_SAMPLE_WINDOWS : FINE_SUM_WINDOWS));
  return { stepMs: isAffordable ? stepMs : MINUTE_MS, useTotals };
}

/** The value of the label that splits the timeline, for each group and each series. */
export function splitNames(
  { service, wholeGroups, series }: SelectedService,
  splitBy = '',
): Record<'ofGroups' | 'ofSeries', Map<number, string>> {
  const [ofGroups, ofSeries] = [wholeGroups, series].map(
    (owners) => new Map(owners.map(({ id, labels }) => [id, labelValue(withService(service, labels), splitBy)])),
  );
  return { ofGroups, ofSeries };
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
  { services, range }: Selection,
  buckets: Buckets,
  { splitBy, useTotals }: { splitBy?: string; useTotals: boolean },
): Promise<Counts> {
  let counts = sumCounts();
  for (const selected of services) {
    const names = splitNames(selected, splitBy);
    const sums = await readSums(reader, selected, range, { stepMs: buckets.stepMs, useTotals });
    for (const owner of ['ofGroups', 'ofSeries'] as const) {
      for (const { ownerId, startMs, weight } of sums[owner])
        buckets.add(names[owner].get(ownerId) ?? '', startMs, weight);
    }
    counts = sumCounts([counts], sums.ofGroups, sums.ofSeries);
    await reader.checkpoint();
  }
  return counts;
}
