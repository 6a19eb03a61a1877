import { roundKeepingSum } from '../../profile/snapshots.ts';
import type { TimeRange } from '../../profile/time.ts';
import type { BucketCounts } from '../counts.ts';
import { sumInstanceTotals } from '../instance-totals.ts';
import { sumSummaries } from '../summaries.ts';
import { sumWindows } from '../windows.ts';
import { type PlanOptions, withPlan } from './plan.ts';
import { overBudget, type Reader } from './reader.ts';
import type { SelectedService } from './scope.ts';

/** Series times buckets, in one service. */
const MAX_SUMS = 1_000_000;
const SUM_ROW_BYTES = 100;

export interface Sums {
  ofGroups: BucketCounts[];
  ofSeries: BucketCounts[];
}

function average({ ofGroups, ofSeries }: Sums, scaleOf: NonNullable<SelectedService['scaleOf']>): void {
  const rows = [...ofGroups, ...ofSeries];
  const weights = rows.map(
    ({ ownerId, startMs, weight }, index) =>
      weight * scaleOf(index < ofGroups.length ? 'group' : 'series', ownerId, startMs),
  );
  for (const [index, weight] of roundKeepingSum(weights).entries()) rows[index].weight = weight;
}

/** One service's counts in buckets of `stepMs`, added up by Postgres without reading any sample. */
export function readSums(
  reader: Reader,
  selected: SelectedService,
  range: TimeRange,
  options: PlanOptions & { stepMs: number },
): Promise<Sums> {
  return withPlan(reader, selected, range, options, async (sql, plan) => {
    const sums: Sums = { ofGroups: [], ofSeries: [] };
    const add = async (owner: keyof Sums, read: Promise<BucketCounts[]>): Promise<void> => {
      sums[owner] = sums[owner].concat(await read);
      if (sums[owner].length > MAX_SUMS)
        throw overBudget(`has more than ${MAX_SUMS} points`, 'Ask for fewer points, or fewer series.');
      reader.checkMemory(sums[owner].length * SUM_ROW_BYTES);
    };
    await add('ofGroups', sumSummaries(sql, plan, options.stepMs, MAX_SUMS + 1));
    for (const filter of plan.totals)
      await add('ofSeries', sumInstanceTotals(sql, filter, options.stepMs, MAX_SUMS + 1));
    for (const filter of plan.windows) {
      const owner = filter.owners && 'seriesIds' in filter.owners ? 'ofSeries' : 'ofGroups';
      await add(owner, sumWindows(sql, filter, options.stepMs, MAX_SUMS + 1));
    }
    if (selected.scaleOf) average(sums, selected.scaleOf);
    return sums;
  });
}
