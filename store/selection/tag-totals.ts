import { roundKeepingSum } from '../../profile/snapshots.ts';
import type { Tag } from '../../profile/tags.ts';
import { ceilTo, floorTo, MINUTE_MS } from '../../profile/time.ts';
import { CELL_TAGS } from '../codecs/tag-cells.ts';
import { type Counts, sumCounts } from '../counts.ts';
import { TagSets, textOf } from '../read/entry-tags.ts';
import type { WindowRow } from '../windows.ts';
import type { Reader } from './reader.ts';
import { groupsOf, type Scope } from './scope.ts';
import { type ReadSummary, type ServiceSources, sourcesOf } from './sources.ts';
import { splitByTags } from './tag-scope.ts';

/** The samples that have one set of values for the tags that a selection is split by. A missing value is empty. */
export interface TagTotal {
  values: string[];
  weight: number;
  samples: number;
}

const SET_BYTES = 400;

/** The number of the set of tags that a summary or its cell has. */
export function setOfSummary(sets: TagSets, { tagQuery, cell }: ReadSummary): number {
  return sets.numberOf(tagQuery?.labels ?? {}, (tag) => cell?.values[CELL_TAGS.indexOf(tag)] ?? 0);
}

/** The text of each value of each set. */
export async function textsOfSets({ caches }: Reader, serviceId: number, { values }: TagSets): Promise<string[][]> {
  const numbers = values.flat().filter((value): value is number => typeof value === 'number' && value > 0);
  if (numbers.length === 0) return values.map((set) => set.map((value) => String(value || '')));
  const names = await caches.samples.names(serviceId, numbers);
  return values.map((set) => set.map((value) => textOf(value, names)));
}

/** Visits the exact weight of each set of tags in each row. It reads no stack. */
export async function visitTagWeights(
  reader: Reader,
  { selected, summaries, windows }: ServiceSources,
  sets: TagSets,
  visit: (row: WindowRow | ReadSummary, set: number, weight: number, samples: number) => void,
): Promise<void> {
  for (const row of summaries) if (row.tagQuery) visit(row, setOfSummary(sets, row), row.weight, row.samples);
  const mixed: WindowRow[] = [];
  for (const row of windows) {
    const { used = [], labels = {} } = row.tagQuery ?? {};
    if (sets.tags.some((tag) => used.includes(tag))) mixed.push(row);
    else if (row.entries !== null)
      visit(
        row,
        sets.numberOf(labels, () => 0),
        row.weight,
        row.samples,
      );
  }
  for await (const some of reader.caches.samples.entries(selected.service.id, mixed)) {
    for (const [row, entries] of some) {
      const sums = new Map<number, { weight: number; samples: number }>();
      const ofEntries = sets.ofEntries(entries, row.tagQuery?.labels ?? {});
      for (let i = 0; i < ofEntries.length; i++) {
        let ofSet = sums.get(ofEntries[i]);
        if (!ofSet) {
          ofSet = { weight: 0, samples: 0 };
          sums.set(ofEntries[i], ofSet);
        }
        ofSet.weight += entries.weights[i];
        ofSet.samples += entries.counts[i];
      }
      for (const [set, { weight, samples }] of sums) visit(row, set, weight * (row.scale ?? 1), samples);
    }
    await reader.checkpoint(sets.values.length * SET_BYTES, some.length / 8);
  }
}

/** The totals of a scope that is split by tags, over all of its services. */
export async function readTagTotals(
  reader: Reader,
  scope: Pick<Scope, 'services' | 'range'>,
): Promise<{ totals: TagTotal[]; counts: Counts }> {
  const byValues = new Map<string, TagTotal>();
  let counts = sumCounts();
  for await (const sources of sourcesOf(reader, scope, {})) {
    const sets = new TagSets(sources.selected.tags?.splitBy ?? []);
    const weights: number[] = [];
    const samples: number[] = [];
    await visitTagWeights(reader, sources, sets, (_, set, weight, count) => {
      weights[set] = (weights[set] ?? 0) + weight;
      samples[set] = (samples[set] ?? 0) + count;
    });
    // Averages of snapshots are fractions.
    if (sources.selected.scaleOf) roundKeepingSum(weights);
    for (const [set, values] of (await textsOfSets(reader, sources.selected.service.id, sets)).entries()) {
      const key = JSON.stringify(values);
      const total = byValues.get(key) ?? { values, weight: 0, samples: 0 };
      total.weight += weights[set];
      total.samples += samples[set];
      byValues.set(key, total);
    }
    const own = sumCounts(sources.summaries, sources.windows);
    counts = sumCounts([counts, { ...own, weight: Math.round(own.weight) }]);
    await reader.checkpoint(byValues.size * SET_BYTES);
  }
  return { totals: [...byValues.values()].filter(({ weight }) => weight > 0), counts };
}

/** The sets of values that these tags have in the scope's groups and minutes, which summaries tell quickly. */
export async function readTagValues(
  reader: Reader,
  { services, range }: Pick<Scope, 'services' | 'range'>,
  tags: readonly Tag[],
): Promise<string[][]> {
  const widened = {
    range: { fromMs: floorTo(range.fromMs, MINUTE_MS), toMs: ceilTo(range.toMs, MINUTE_MS) },
    services: services
      .filter((selected) => groupsOf(selected).some(({ tagNames }) => tagNames.length > 0))
      .map((selected) => ({
        ...selected,
        wholeGroups: groupsOf(selected),
        splitGroups: [],
        series: [],
        scaleOf: undefined,
      })),
  };
  return (await readTagTotals(reader, splitByTags(widened, tags))).totals.map(({ values }) => values);
}
