import { groupBy } from '../../profile/lists.ts';
import { roundKeepingSum } from '../../profile/snapshots.ts';
import { DAY_MS, floorTo, type TimeRange } from '../../profile/time.ts';
import { type BucketCounts, sumCounts } from '../counts.ts';
import { sumInstanceTotals } from '../instance-totals.ts';
import { sumSummaries } from '../summaries.ts';
import { visitWindows } from '../windows.ts';
import { fittingCount, type PlanOptions, summaryFilters, withPlans } from './read-plan.ts';
import { overBudget, type Reader } from './reader.ts';
import type { Scope, SelectedService } from './scope.ts';
import { type ServiceSources, sourcesOf } from './sources.ts';
import { hasTagFilter, splitByTags } from './tag-scope.ts';

/** Series times buckets, in one service. */
const MAX_SUMS = 1_000_000;
const SUM_ROW_BYTES = 100;
/** Services are read together while they cannot have more. */
const ROWS_A_READ = 250_000;

type SumOptions = PlanOptions & { stepMs: number };

export interface Sums {
  selected: SelectedService;
  ofGroups: BucketCounts[];
  ofSeries: BucketCounts[];
}

function average({ ofGroups, ofSeries }: Sums, scaleOf: NonNullable<SelectedService['scaleOf']>): void {
  // With an owner's rows side by side, rounding moves less than one unit between owners.
  const rows = [ofGroups, ofSeries].flatMap((owned) => owned.toSorted((a, b) => a.ownerId - b.ownerId));
  const weights = rows.map(
    ({ ownerId, startMs, weight }, index) =>
      weight * scaleOf(index < ofGroups.length ? 'group' : 'series', ownerId, startMs),
  );
  for (const [index, weight] of roundKeepingSum(weights).entries()) rows[index].weight = weight;
}

/** Where tags leave some entries out, the rows' own counts would be too high. */
function sumsOfSelected({ selected, summaries, windows }: ServiceSources, stepMs: number): Sums {
  const wholeIds = new Set(selected.wholeGroups.map(({ id }) => id));
  const sums: Sums = { selected, ofGroups: [], ofSeries: [] };
  const ownerOf = (row: { groupId: number; seriesId?: number }): number =>
    wholeIds.has(row.groupId) ? row.groupId : (row.seriesId ?? 0);
  for (const [isWhole, all] of groupBy([...summaries, ...windows], ({ groupId }) => wholeIds.has(groupId))) {
    for (const rows of groupBy(all, (row) => `${ownerOf(row)} ${floorTo(row.startMs, stepMs)}`).values()) {
      const row = { ...sumCounts(rows), ownerId: ownerOf(rows[0]), startMs: floorTo(rows[0].startMs, stepMs) };
      (isWhole ? sums.ofGroups : sums.ofSeries).push(row);
    }
  }
  // The rows are scaled already, but not rounded.
  if (selected.scaleOf) average(sums, () => 1);
  return sums;
}

/** The counts of some services, in one snapshot and a few statements. */
function sumTogether(
  reader: Reader,
  services: SelectedService[],
  range: TimeRange,
  options: SumOptions,
): Promise<Sums[]> {
  const { stepMs } = options;
  return withPlans(reader, services, range, options, async (sql, plans) => {
    const all = services.map((selected): Sums => ({ selected, ofGroups: [], ofSeries: [] }));
    const lists = {
      groupId: new Map(all.flatMap(({ selected, ofGroups }) => selected.wholeGroups.map(({ id }) => [id, ofGroups]))),
      seriesId: new Map(all.flatMap(({ selected, ofSeries }) => selected.series.map(({ id }) => [id, ofSeries]))),
    };
    let count = 0;
    const add = (owner: keyof typeof lists, row: BucketCounts): void => {
      lists[owner].get(row.ownerId)?.push(row);
      if (++count > MAX_SUMS)
        throw overBudget(`has more than ${MAX_SUMS} points`, 'Ask for fewer points, or fewer series.');
      if (count % 1000 === 0) reader.checkMemory(count * SUM_ROW_BYTES);
    };
    for (const filter of summaryFilters(plans)) {
      for (const row of await sumSummaries(sql, filter, stepMs, MAX_SUMS + 1)) add('groupId', row);
    }
    for (const filters of groupBy(
      plans.flatMap(({ totals }) => totals),
      ({ range }) => JSON.stringify(range),
    ).values()) {
      for (const row of await sumInstanceTotals(sql, filters, stepMs, MAX_SUMS + 1)) add('seriesId', row);
    }
    const rows = { groupId: new Map<number, BucketCounts[]>(), seriesId: new Map<number, BucketCounts[]>() };
    await visitWindows(
      sql,
      plans.flatMap(({ windows }) => windows),
      (window, { owners }) => {
        const owner = owners && 'seriesIds' in owners ? 'seriesId' : 'groupId';
        const startMs = floorTo(window.startMs, stepMs);
        const ofOwner = rows[owner].get(window[owner]) ?? [];
        const bucket = (startMs - floorTo(range.fromMs, stepMs)) / stepMs;
        if (!ofOwner[bucket]) {
          ofOwner[bucket] = { ...sumCounts(), ownerId: window[owner], startMs };
          rows[owner].set(window[owner], ofOwner);
          add(owner, ofOwner[bucket]);
        }
        const row = ofOwner[bucket];
        row.windows++;
        row.samples += window.samples;
        row.failedSamples += window.failedSamples;
        row.weight += window.weight;
      },
    );
    for (const sums of all) if (sums.selected.scaleOf) average(sums, sums.selected.scaleOf);
    return all;
  });
}

/** Each service's counts in buckets of `stepMs`, reading no sample unless tags select some. A bucket may have several rows. */
export async function* sumsOf(
  reader: Reader,
  { services, range }: Pick<Scope, 'services' | 'range'>,
  options: SumOptions,
): AsyncGenerator<Sums> {
  if (hasTagFilter({ services })) {
    const { stepMs } = options;
    const unsplit = splitByTags({ services }, []).services;
    let index = 0;
    for await (const sources of sourcesOf(reader, { services: unsplit, range }, { stepMs }))
      yield sumsOfSelected({ ...sources, selected: services[index++] }, stepMs);
    return;
  }
  const buckets = (range.toMs - range.fromMs) / options.stepMs + 2;
  const mostRows = ({ wholeGroups, series }: SelectedService): number => (wholeGroups.length + series.length) * buckets;
  for (let rest = services; rest.length > 0; ) {
    const count = fittingCount(rest, mostRows, ROWS_A_READ);
    yield* await sumTogether(reader, rest.slice(0, count), range, options);
    rest = rest.slice(count);
    await reader.checkpoint();
  }
}

export async function readSums(
  reader: Reader,
  selected: SelectedService,
  range: TimeRange,
  options: SumOptions,
): Promise<Sums> {
  return (await sumsOf(reader, { services: [selected], range }, options).next()).value;
}

/** The samples of the selected series, whatever their tags. */
export async function samplesOfSeries(
  reader: Reader,
  { services, range }: Pick<Scope, 'services' | 'range'>,
): Promise<number> {
  const whole = { range, services: services.map((selected) => ({ ...selected, tags: undefined })) };
  let samples = 0;
  for await (const { ofGroups, ofSeries } of sumsOf(reader, whole, { stepMs: DAY_MS, useTotals: true }))
    samples += sumCounts(ofGroups, ofSeries).samples;
  return samples;
}
