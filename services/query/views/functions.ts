import { FunctionTotals } from '../../../profile/function-totals.ts';
import { sum } from '../../../profile/model.ts';
import { basisOf, trimmingWarnings, UNSAMPLED, unsampledWarnings } from '../../../store/selection/basis.ts';
import { type FunctionRow, functionTables } from '../../../store/selection/function-tables.ts';
import { heaviestFunctions } from '../../../store/selection/heaviest-functions.ts';
import { mergedTree } from '../../../store/selection/merge.ts';
import { onlyPool, treeSources, trimmedWeight } from '../../../store/selection/paths.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { select } from '../../../store/selection/selection.ts';
import type { Basis } from '../api/common.ts';
import type { FunctionsAnswer, FunctionsQuery } from '../api/functions.ts';
import { byName, bySelf, byTotal } from './orders.ts';

interface Table {
  basis: Basis;
  total: number;
  rows: FunctionRow[];
  /** Set if `rows` has only the heaviest. */
  functionCount?: number;
}

async function wholeTable(reader: Reader, parameters: FunctionsQuery): Promise<Table> {
  const { basis, tables } = await functionTables(reader, parameters);
  const rows = new Map<string, FunctionRow>();
  for (const row of tables.flatMap((table) => table.functions)) {
    const merged = rows.get(row.name);
    if (!merged) rows.set(row.name, row);
    else {
      merged.self += row.self;
      merged.total += row.total;
    }
  }
  return { basis, total: sum(tables.map(({ total }) => total)), rows: [...rows.values()] };
}

async function poolTable(reader: Reader, parameters: FunctionsQuery, pool: string): Promise<Table> {
  const selection = await select(reader, parameters);
  const merged = await mergedTree(reader, selection, await treeSources(reader, selection, true));
  const { frames, isTag } = merged.table;
  const tree = onlyPool(merged, pool);
  const totals = new FunctionTotals().addTree(tree, isTag);
  const total = sum(tree.self);
  const basis = basisOf(selection, merged.counts);
  basis.warnings.push(...trimmingWarnings(trimmedWeight(tree), total));
  const keys = totals.keys().filter((key) => !isTag(key));
  return {
    basis,
    total,
    rows: keys.map((key) => ({ ...frames[key], self: totals.self[key], total: totals.total[key] })),
  };
}

function tableOf(reader: Reader, parameters: FunctionsQuery): Promise<Table> {
  const { pool, search, sort, limit } = parameters;
  if (pool !== undefined) return poolTable(reader, parameters, pool);
  if (search || sort === 'name') return wholeTable(reader, parameters);
  return heaviestFunctions(reader, parameters, { by: sort, limit });
}

const ORDERS = { self: bySelf, total: byTotal, name: byName };

export async function functions(reader: Reader, parameters: FunctionsQuery): Promise<FunctionsAnswer> {
  const { sort, limit } = parameters;
  const { basis, total, rows, functionCount } = await tableOf(reader, parameters);
  basis.warnings.push(...unsampledWarnings(basis, rows.find(({ name }) => name === UNSAMPLED)?.self ?? 0, total));
  const search = parameters.search?.toLowerCase();
  const kept = (search ? rows.filter(({ name }) => name.toLowerCase().includes(search)) : rows).sort(ORDERS[sort]);
  return { ...basis, total, functionCount: functionCount ?? kept.length, functions: kept.slice(0, limit) };
}
