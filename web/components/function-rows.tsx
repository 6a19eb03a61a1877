import type { ReactNode } from 'react';
import { GROUPING_WORDS } from '../../profile/grouping.ts';
import type { Grouping } from '../../services/query/api/common.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { formatCount } from '../lib/format.ts';
import { FunctionName, weightColumn } from './cells.tsx';
import { Empty } from './states.tsx';
import { type Column, Table } from './table.tsx';

export type FunctionRow = FunctionsAnswer['functions'][number];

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
  const { one, isFlat } = GROUPING_WORDS[by];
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
      {formatCount(all)} {GROUPING_WORDS[by][all === 1 ? 'one' : 'many'].toLowerCase()}
    </span>
  );
}
