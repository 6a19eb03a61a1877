import { UserError } from '../../../profile/errors.ts';
import { labelValue } from '../../../profile/labels.ts';
import { sum, tagValue, threadTag } from '../../../profile/model.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../../profile/time.ts';
import { decodeFunctionTable } from '../../../store/codecs/function-table.ts';
import { type Counts, sumCounts } from '../../../store/counts.ts';
import { FINE_TOTALS_SPAN_MS } from '../../../store/instance-totals.ts';
import { SPLIT_BY_POOL, type TimelineAnswer, type TimelineQuery } from '../api/timeline.ts';
import { basisOf } from '../engine/basis.ts';
import { Buckets, stepFor } from '../engine/buckets.ts';
import { latestExpiryMs } from '../engine/kept-range.ts';
import type { Reader } from '../engine/reader.ts';
import { type SelectedService, type Selection, select, withService } from '../engine/selection.ts';
import { fitsInWindows, readSources } from '../engine/sources.ts';
import { readSums } from '../engine/sums.ts';

const WINDOW_MS = 10 * SECOND_MS;
/** A window reaches the store a moment after it ends. */
const ARRIVAL_MS = WINDOW_MS + 3 * SECOND_MS;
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
  const stepMs = stepFor(range, points, grainMs);
  const isAffordable =
    stepMs >= MINUTE_MS ||
    (await fitsInWindows(reader, selection, readsSamples ? FINE_SAMPLE_WINDOWS : FINE_SUM_WINDOWS));
  return { stepMs: isAffordable ? stepMs : MINUTE_MS, useTotals };
}

/** The value of the label that splits the timeline, for each group and each series. */
function splitNames(
  { service, wholeGroups, series }: SelectedService,
  splitBy = '',
): Record<'ofGroups' | 'ofSeries', Map<number, string>> {
  const [ofGroups, ofSeries] = [wholeGroups, series].map(
    (owners) => new Map(owners.map(({ id, labels }) => [id, labelValue(withService(service, labels), splitBy)])),
  );
  return { ofGroups, ofSeries };
}

/** Fills buckets with whole weights. */
export async function addWeights(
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
  }
  return counts;
}

/** Fills buckets with the weight of stacks that hold one frame or, with none given, with that of each thread pool. */
async function addFrameWeights(
  reader: Reader,
  { services, range }: Selection,
  buckets: Buckets,
  { splitBy, pool, function: frame = pool && threadTag(pool).name }: TimelineQuery,
): Promise<Counts> {
  let counts = sumCounts();
  for (const selected of services) {
    const serviceId = selected.service.id;
    const { samples } = reader.caches;
    const split = splitNames(selected, splitBy);
    const frames = await (await samples.names(serviceId)).find(frame);
    const add = (name: string, startMs: number, weight: number, totals: Map<number, number>): void => {
      for (const [number, total] of totals) {
        const info = frames.get(number);
        if (info && total > 0) buckets.add(splitBy === SPLIT_BY_POOL ? tagValue(info) : name, startMs, total);
      }
      if (frame === undefined) buckets.add('', startMs, Math.max(0, weight - sum([...totals.values()])));
    };

    const { summaries, functionTables, windows } = await readSources(reader, selected, range, {
      stepMs: buckets.stepMs,
      functions: frames.size > 0,
    });
    for (const [index, { groupId, startMs, weight }] of summaries.entries()) {
      const totals = new Map<number, number>();
      const keep = (number: number, _self: number, total: number): void =>
        void (frames.has(number) && totals.set(number, total));
      if (frames.size > 0) decodeFunctionTable(functionTables[index], { add: keep });
      add(split.ofGroups.get(groupId) ?? '', startMs, weight, totals);
      await reader.checkpoint();
    }
    const nameOf = ({ groupId, seriesId }: (typeof windows)[number]): string =>
      split.ofGroups.get(groupId) ?? split.ofSeries.get(seriesId) ?? '';
    for await (const [window, totals] of samples.frameTotals(
      serviceId,
      windows,
      new Set(frames.keys()),
      reader.checkpoint,
    )) {
      add(nameOf(window), window.startMs, window.weight, totals);
    }
    counts = sumCounts([counts], summaries, windows);
  }
  return counts;
}

export async function timeline(reader: Reader, parameters: TimelineQuery): Promise<TimelineAnswer> {
  const { splitBy, points, limit } = parameters;
  const isByPool = parameters.pool !== undefined || splitBy === SPLIT_BY_POOL;
  if (isByPool && parameters.function !== undefined) {
    throw new UserError(
      'A timeline can follow a function or thread pools, not both. Leave out "function" or the pool.',
    );
  }
  const readsSamples = isByPool || parameters.function !== undefined;
  const selection = await select(reader, parameters, {
    splitBy,
    needs: { series: readsSamples ? 'windows' : 'instance-totals' },
  });
  const { stepMs, useTotals } = await chooseStep(reader, selection, points, readsSamples);
  const buckets = new Buckets(selection.range, stepMs);
  const counts = readsSamples
    ? await addFrameWeights(reader, selection, buckets, parameters)
    : await addWeights(reader, selection, buckets, { splitBy, useTotals });
  const completeUntilMs = reader.nowMs - ARRIVAL_MS;
  return { ...basisOf(selection, counts), ...buckets.ranked(limit), stepMs, edgesMs: buckets.edgesMs, completeUntilMs };
}
