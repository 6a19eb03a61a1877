import { sum } from '../../../profile/model.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { type SelectedTree, type Selection, select, type TreeOptions } from '../../../store/selection/selection.ts';
import type {
  FunctionAnswer,
  FunctionQuery,
  FunctionsAnswer,
  FunctionsQuery,
  LinesAnswer,
} from '../api/functions-schema.ts';

export interface Cost {
  name: string;
  self: number;
  total: number;
}

export const byName = (a: { name: string }, b: { name: string }): number => (a.name < b.name ? -1 : 1);
export const bySelf = (a: Cost, b: Cost): number => b.self - a.self || b.total - a.total || byName(a, b);
export const byTotal = (a: Cost, b: Cost): number => b.total - a.total || b.self - a.self || byName(a, b);

const ORDERS = { self: bySelf, total: byTotal, name: byName };

/** What tables and exports need of a `Selection`. Commands make one from files, too. */
export interface StackSource extends Pick<Selection, 'type' | 'unit' | 'range' | 'functions'> {
  tree(options?: TreeOptions): Promise<Pick<SelectedTree, 'tree' | 'table' | 'figures'>>;
}

export async function functions(reader: Reader, parameters: FunctionsQuery): Promise<FunctionsAnswer> {
  return functionsOf(await select(reader, parameters), parameters);
}

export async function functionsOf(selection: StackSource, parameters: FunctionsQuery): Promise<FunctionsAnswer> {
  const { sort, limit } = parameters;
  const search = parameters.search?.toLowerCase();
  const { figures, rows, rowCount, subset } = await selection.functions(
    search || sort === 'name' ? undefined : { sort, limit },
  );
  const kept = (search ? rows.filter(({ name }) => name.toLowerCase().includes(search)) : rows).sort(ORDERS[sort]);
  return {
    ...figures,
    subset,
    functionCount: rowCount ?? kept.length,
    functions: kept.slice(0, limit),
  };
}

export async function oneFunction(reader: Reader, parameters: FunctionQuery): Promise<FunctionAnswer> {
  const { figures, ...neighbours } = await (await select(reader, parameters)).neighbours(parameters.name);
  return {
    ...figures,
    ...neighbours,
    narrowedTotal: figures.total,
    self: sum(neighbours.services.map(({ self }) => self)),
    total: sum(neighbours.services.map(({ total }) => total)),
  };
}

export async function lines(reader: Reader, parameters: FunctionQuery): Promise<LinesAnswer> {
  const selection = await select(reader, { ...parameters, by: 'line' });
  const { figures, rows, subset } = await selection.lines(parameters.name);
  const versions = [...new Set(rows.map(({ version }) => version))];
  return {
    ...figures,
    file: rows[0]?.file ?? '',
    self: sum(rows.map(({ self }) => self)),
    lines: rows
      .map(({ line = 0, version, self, total }) => ({ line, version, self, total }))
      .sort((a, b) => versions.indexOf(a.version) - versions.indexOf(b.version) || a.line - b.line),
    subset,
  };
}
