import { FunctionTotals } from '../../profile/function-totals.ts';
import { groupBy } from '../../profile/lists.ts';
import { PairTable } from '../../profile/pair-table.ts';
import { sumCounts } from '../counts.ts';
import { type Basis, basisOf } from './basis.ts';
import type { FunctionRow } from './function-tables.ts';
import { serviceParts } from './merge.ts';
import type { Reader } from './reader.ts';
import { type SelectionQuery, select } from './selection.ts';

const KEY_BYTES = 60;
const ROW_BYTES = 150;

export interface HeaviestFunctions {
  basis: Basis;
  total: number;
  /** Of all functions, not only of `rows`. */
  functionCount: number;
  /** In no order. Any that tie with the last are among them. */
  rows: FunctionRow[];
}

/** The positions of the `limit` largest values, and of any that tie with the last. */
function largest(values: Float64Array, positions: number[], limit: number): number[] {
  if (positions.length <= limit) return positions;
  const least = Float64Array.from(positions, (position) => values[position]).sort()[positions.length - limit];
  return positions.filter((position) => values[position] >= least);
}

/** The top of the exact function table, merged over services. Only the names of its rows are read. */
export async function heaviestFunctions(
  reader: Reader,
  parameters: SelectionQuery,
  { by, limit }: { by: 'self' | 'total'; limit: number },
): Promise<HeaviestFunctions> {
  const selection = await select(reader, parameters);
  const { samples } = reader.caches;
  const byHash = new PairTable();
  /** For each entry of `byHash`: a service that has the function, and its number there. */
  const owners = new PairTable();
  const merged = new FunctionTotals();
  let allCounts = sumCounts();
  for await (const { selected, counts, totals = new FunctionTotals() } of serviceParts(reader, selection, {
    functions: true,
  })) {
    allCounts = sumCounts([allCounts, counts]);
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

  const entries = largest(merged[by], merged.keys(), limit);
  await reader.checkpoint(entries.length * ROW_BYTES);
  const rows: FunctionRow[] = [];
  for (const [serviceId, ofService] of groupBy(entries, (entry) => owners.firsts[entry])) {
    const names = await samples.names(
      serviceId,
      ofService.map((entry) => owners.seconds[entry]),
    );
    for (const entry of ofService) {
      rows.push({ ...names.get(owners.seconds[entry]), self: merged.self[entry], total: merged.total[entry] });
    }
  }
  return { basis: basisOf(selection, allCounts), total: allCounts.weight, functionCount: byHash.size, rows };
}
