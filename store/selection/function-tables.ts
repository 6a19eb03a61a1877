import type { FunctionInfo } from '../../profile/model.ts';
import { isTag } from '../../profile/model.ts';
import { type Counts, sumCounts } from '../counts.ts';
import { type Basis, basisOf } from './basis.ts';
import { serviceParts } from './merge.ts';
import type { Reader } from './reader.ts';
import { type SelectionQuery, select } from './selection.ts';

export interface FunctionRow extends FunctionInfo {
  self: number;
  total: number;
}

export interface ServiceTable {
  service: string;
  /** The service's weight, which its functions' self weights add up to. */
  total: number;
  functions: FunctionRow[];
}

const ROW_BYTES = 150;

/** The exact function table of each selected service that has samples. */
export async function functionTables(
  reader: Reader,
  parameters: SelectionQuery,
): Promise<{ basis: Basis; tables: ServiceTable[] }> {
  const selection = await select(reader, parameters);
  const tables: ServiceTable[] = [];
  const allCounts: Counts[] = [];
  let rowCount = 0;
  for await (const { selected, counts, totals } of serviceParts(reader, selection, { functions: true })) {
    allCounts.push(counts);
    if (!totals || counts.weight === 0) continue;
    const numbers = totals.keys();
    rowCount += numbers.length;
    await reader.checkpoint(rowCount * ROW_BYTES);
    const names = await reader.caches.samples.names(selected.service.id, numbers);
    const functions = numbers.map((number): FunctionRow => {
      const { name, file, kind } = names.get(number);
      return { name, file, kind, self: totals.self[number], total: totals.total[number] };
    });
    tables.push({
      service: selected.service.name,
      total: counts.weight,
      functions: functions.filter(({ kind }) => !isTag(kind)),
    });
  }
  return { basis: basisOf(selection, sumCounts(allCounts)), tables };
}
