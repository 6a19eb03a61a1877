import type { ReactNode } from 'react';
import type { Grouping } from '../../services/query/api/common.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions.ts';
import { formatCount } from '../lib/format.ts';
import { FunctionName, weightColumn } from './cells.tsx';
import { Empty } from './states.tsx';
import { type Column, Table } from './table.tsx';

export type FunctionRow = FunctionsAnswer['functions'][number];

interface GroupingWords {
  one: string;
  many: string;
  /** Whether each sample is in one row only, so that self and total are the same. */
  isFlat?: boolean;
}

export const GROUPINGS: Record<Grouping, GroupingWords> = {
  function: { one: 'Function', many: 'Functions' },
  line: { one: 'Line', many: 'Lines' },
  package: { one: 'Package', many: 'Packages' },
  pool: { one: 'Thread pool', many: 'Pools', isFlat: true },
  class: { one: 'Class', many: 'Classes', isFlat: true },
  activity: { one: 'Activity', many: 'Activities', isFlat: true },
  endpoint: { one: 'Endpoint', many: 'Endpoints', isFlat: true },
  trace_id: { one: 'Trace', many: 'Traces', isFlat: true },
  span_id: { one: 'Span', many: 'Spans', isFlat: true },
  thread_state: { one: 'Thread state', many: 'States', isFlat: true },
  age: { one: 'Age', many: 'Ages', isFlat: true },
};

type Named = Pick<FunctionRow, 'name' | 'kind' | 'function' | 'line' | 'version'>;

export function RowName({ row, by }: { row: Named; by: Grouping }): ReactNode {
  if (by !== 'function' && by !== 'line') return <span className="whole-name">{row.name}</span>;
  const suffix = [row.line ? `:${row.line}` : '', row.version ? ` in ${row.version}` : ''].join('');
  return <FunctionName name={row.function ?? row.name} kind={row.kind} suffix={suffix} />;
}

export function rowKey({ kind, name, version }: Named): string {
  return JSON.stringify([kind, name, version]);
}

interface FunctionRowsProps {
  rows: FunctionRow[];
  by: Grouping;
  unit: string;
  /** The weight that shares are of. */
  shareBase: number;
  sort: string;
  onSort(sort: string): void;
  picked?: string;
  nameCell(row: FunctionRow): ReactNode;
}

/** Rows that are at hand. It asks nothing of a server or of the URL. */
export function FunctionRows({
  rows,
  by,
  unit,
  shareBase,
  sort,
  onSort,
  picked,
  nameCell,
}: FunctionRowsProps): ReactNode {
  const { one, isFlat } = GROUPINGS[by];
  const weights = (title: string, key: 'self' | 'total', hint?: string): Column<FunctionRow> => ({
    ...weightColumn(title, (row: FunctionRow) => row[key], shareBase, unit),
    sortKey: key,
    hint,
  });
  const columns = isFlat
    ? [weights('Total', 'self')]
    : [weights('Self', 'self', 'Without what it calls'), weights('Total', 'total', 'With all that it calls')];
  if (rows.length === 0)
    return <Empty title={`No ${one.toLowerCase()} matches`}>Search for a shorter part of the name.</Empty>;
  return (
    <Table
      columns={[{ title: one, cell: nameCell, sortKey: 'name' }, ...columns]}
      rows={rows}
      keyOf={rowKey}
      isLazy
      sort={sort}
      onSort={onSort}
      isCurrent={(row) => (row.function ?? row.name) === picked}
    />
  );
}

export function RowCount({ shown, all, by }: { shown: number; all: number; by: Grouping }): ReactNode {
  return (
    <span>
      {all > shown && `${formatCount(shown)} of `}
      {formatCount(all)} {GROUPINGS[by][all === 1 ? 'one' : 'many'].toLowerCase()}
    </span>
  );
}
