import { CallTree } from '../../profile/call-tree.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import type { Grouper } from '../../profile/grouping.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { PairTable } from '../../profile/pair-table.ts';
import { labelFrame, type Tag } from '../../profile/tags.ts';
import { sumCounts } from '../counts.ts';
import type { Measured } from './basis.ts';
import { type Merger, serviceParts, totalsOf } from './merge.ts';
import type { Scope } from './scope.ts';
import type { SourceOptions } from './sources.ts';
import { readTagTotals } from './tag-totals.ts';

export type Row = ReturnType<Grouper['describe']> & { self: number; total: number; version?: string };

export interface Table extends Measured {
  /** In no order. */
  rows: Row[];
  /** Set if `rows` has only the heaviest. */
  rowCount?: number;
  /** Set if weights are estimated from some of the windows. */
  subset?: { windowsRead: number; windows: number };
}

export interface Heaviest {
  sort: 'self' | 'total';
  limit: number;
}

const KEY_BYTES = 60;
export const ROW_BYTES = 150;

export function rowsOf(grouper: Grouper, totals: FunctionTotals): Row[] {
  return totals.keys().map((key) => ({ ...grouper.describe(key), self: totals.self[key], total: totals.total[key] }));
}

/** From stacks, which summaries may have trimmed. */
export async function tableOfStacks(
  { grouper }: Pick<Merger, 'grouper'>,
  source: CallTree,
): Promise<Omit<Table, 'counts'>> {
  const { tree, trimmed, searched } = await grouper.apply(source);
  return { rows: rowsOf(grouper, totalsOf(tree)), total: sum(tree.self), trimmed, searched };
}

/** The positions of the `limit` largest values, and of any that tie with the last. */
function largest(values: Float64Array, positions: number[], limit: number): number[] {
  if (positions.length <= limit) return positions;
  const least = Float64Array.from(positions, (position) => values[position]).sort()[positions.length - limit];
  return positions.filter((position) => values[position] >= least);
}

/** The exact table of functions, or its top. Services are merged by hashes, so only the names of its rows are read. */
export async function exactFunctions({ reader }: Merger, scope: Scope, heaviest?: Heaviest): Promise<Table> {
  const { samples } = reader.caches;
  const byHash = new PairTable();
  /** For each entry of `byHash`: a service that has the function, and its number there. */
  const owners = new PairTable();
  const merged = new FunctionTotals();
  let counts = sumCounts();
  let trimmed = 0;
  for await (const { selected, totals, ...part } of serviceParts(reader, scope, { functions: true })) {
    trimmed += part.maxMissingTotal;
    counts = sumCounts([counts, part.counts]);
    const numbers = totals.keys();
    const { hashes, isTag } = await samples.keys(selected.service.id, numbers);
    for (const number of numbers) {
      if (isTag(number)) continue;
      const entry = byHash.intern(hashes.firsts[number], hashes.seconds[number]);
      if (entry === owners.size) owners.append(selected.service.id, number);
      merged.add(entry, totals.self[number], totals.total[number]);
    }
    await reader.checkpoint(byHash.size * KEY_BYTES);
  }

  const entries = heaviest ? largest(merged[heaviest.sort], merged.keys(), heaviest.limit) : merged.keys();
  await reader.checkpoint(entries.length * ROW_BYTES);
  const rows: Row[] = [];
  for (const [serviceId, ofService] of groupBy(entries, (entry) => owners.firsts[entry])) {
    const names = await samples.names(
      serviceId,
      ofService.map((entry) => owners.seconds[entry]),
    );
    for (const entry of ofService) {
      rows.push({ ...names.get(owners.seconds[entry]), self: merged.self[entry], total: merged.total[entry] });
    }
  }
  return { counts, total: counts.weight, trimmed, rows, rowCount: heaviest && byHash.size };
}

/** The exact weight of each value of the grouping's tag, which stored tables hold beside their functions. */
export async function exactTags(merger: Merger, scope: Scope): Promise<Table> {
  const { reader, grouper, table } = merger;
  const tags = new FunctionTotals();
  let counts = sumCounts();
  for await (const part of serviceParts(reader, scope, { functions: true })) {
    await merger.addTotals(tags, part.selected.service.id, part.totals, { tags: true });
    counts = sumCounts([counts, part.counts]);
  }
  const totals = new FunctionTotals();
  for (const key of tags.keys().filter((key) => table.frames[key].kind === grouper.tag?.kind)) {
    totals.add(grouper.tagRow(table.frames[key]), tags.total[key], tags.total[key]);
  }
  const untagged = Math.max(0, counts.weight - sum(totals.self));
  totals.add(grouper.tagRow(), untagged, untagged);
  return { counts, total: counts.weight, rows: rowsOf(grouper, totals) };
}

/** The exact weight of each value of the one tag that the scope is split by. */
export async function exactLabelTags({ reader, grouper }: Merger, scope: Scope, tag: Tag): Promise<Table> {
  const { totals, counts } = await readTagTotals(reader, scope);
  const rows = totals.map(({ values: [value], weight }) => {
    const key = grouper.tagRow(value ? labelFrame(tag, value) : undefined);
    return { ...grouper.describe(key), self: weight, total: weight };
  });
  return { counts, total: counts.weight, rows };
}

export interface ServiceTable extends Table {
  service: string;
}

/** The functions of each service: from its stacks if there are `sources` to read them from, and else exact. */
export async function serviceTables(merger: Merger, scope: Scope, sources?: SourceOptions): Promise<ServiceTable[]> {
  const { reader, grouper } = merger;
  const tables: ServiceTable[] = [];
  let rowCount = 0;
  for await (const part of serviceParts(reader, scope, sources ?? { functions: true })) {
    const { id, name } = part.selected.service;
    const table = sources
      ? await tableOfStacks(merger, await merger.addTree(new CallTree(), id, part))
      : {
          total: part.counts.weight,
          trimmed: part.maxMissingTotal,
          searched: part.counts.weight,
          rows: rowsOf(grouper, await merger.addTotals(new FunctionTotals(), id, part.totals)),
        };
    tables.push({ ...table, service: name, counts: part.counts });
    rowCount += table.rows.length;
    await reader.checkpoint(rowCount * ROW_BYTES);
  }
  return tables;
}
