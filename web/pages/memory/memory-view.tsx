import type { ReactNode } from 'react';
import { GROUPING_WORDS } from '../../../profile/grouping.ts';
import type { Grouping } from '../../../services/query/api/common.ts';
import type { GrowthAnswer } from '../../../services/query/api/growth-schema.ts';
import { Card } from '../../components/card.tsx';
import { type Option, Segmented, Select } from '../../components/controls.tsx';
import { RowCount, RowName, rowKey } from '../../components/function-rows.tsx';
import { Link } from '../../components/link.tsx';
import { NoSamples } from '../../components/no-samples.tsx';
import { Empty, Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { formatDateTime, formatWeight } from '../../lib/format.ts';
import { type Changes, change, useParameter } from '../../lib/location.ts';
import { typeOf, withType } from '../../lib/query-text.ts';
import { changeSelection, type Selection, selectionLink } from '../../lib/use-selection.ts';

type Row = GrowthAnswer['rows'][number];
type Moment = NonNullable<GrowthAnswer['after']>;

const KINDS: Option[] = [
  ['live', 'Heap'],
  ['live_native', 'Native'],
];
export const MEMORY_TYPES = KINDS.map(([type]) => type);

/** By the value of the URL's `rows`. */
const ROWS: Record<string, { text: string; by: Grouping; own?: true; isOfHeap?: true }> = {
  '': { text: 'Own line', by: 'line', own: true },
  line: { text: 'Allocating line', by: 'line' },
  class: { text: 'Class', by: 'class', isOfHeap: true },
  age: { text: 'Age', by: 'age', isOfHeap: true },
};
const MAX_ROWS = 500;

const bytes = (weight: number): string => formatWeight(weight, 'bytes');

function formatRise(rise: number): string {
  return rise === 0 ? '0' : `${rise > 0 ? '+' : '−'}${bytes(Math.abs(rise))}`;
}

function linkAt(selection: Selection, { fromMs, toMs }: Moment): Changes {
  return selectionLink({ ...selection, from: String(fromMs), to: String(toMs) });
}

interface GrowthProps {
  answer: GrowthAnswer;
  selection: Selection;
  by: Grouping;
}

function Growth({ answer, selection, by }: GrowthProps): ReactNode {
  const { before, after, rows } = answer;
  if (!before || !after) return <NoSamples query={selection.query} basis={answer} />;
  const columns: Column<Row>[] = [
    {
      title: GROUPING_WORDS[by].one,
      cell: (row) =>
        row.function && row.kind !== 'marker' ? (
          <Link to="/function" changes={{ ...selectionLink(selection), name: row.function }}>
            <RowName row={row} by={by} />
          </Link>
        ) : (
          <RowName row={row} by={by} />
        ),
    },
    {
      title: 'First',
      isNumeric: true,
      isOptional: true,
      cell: (row) => <span className="muted">{bytes(row.before)}</span>,
    },
    { title: 'Last', isNumeric: true, cell: (row) => bytes(row.after) },
    { title: 'Change', isNumeric: true, cell: (row) => <strong>{formatRise(row.after - row.before)}</strong> },
  ];
  const momentLink = (moment: Moment): ReactNode => (
    <Link to="/explore" changes={linkAt(selection, moment)} title="Its flame graph">
      {bytes(moment.total)} at {formatDateTime(moment.fromMs)}
    </Link>
  );
  return (
    <>
      <p className="growth-summary">
        <strong>{formatRise(after.total - before.total)}</strong> from {momentLink(before)} to {momentLink(after)}
      </p>
      {rows.length > 0 ? (
        <Table columns={columns} rows={rows} keyOf={rowKey} isLazy />
      ) : (
        <Empty title="Nothing was held at either moment">
          Memory counts if it was allocated while this type was on. An object must also have survived a collection.
        </Empty>
      )}
    </>
  );
}

/** What is held at the end of the range, against its start. */
export function MemoryView({ selection }: { selection: Selection }): ReactNode {
  const type = typeOf(selection.query);
  const offered = Object.entries(ROWS).filter(([, { isOfHeap }]) => type === 'live' || !isOfHeap);
  const asked = useParameter('rows');
  const [chosen, { by, own }] = offered.find(([name]) => name === asked) ?? offered[0];
  const result = useApi('growth', { ...selection, own: own ?? selection.own, by, limit: MAX_ROWS });
  return (
    <Card
      title="What grew"
      note="from the first profile in the range to the last"
      actions={
        <>
          <Segmented
            label="Memory"
            value={type}
            options={KINDS}
            onChange={(kind) => changeSelection({ q: withType(selection.query, kind) })}
          />
          <Select
            label="By"
            value={chosen}
            options={offered.map(([name, { text }]): Option => [name, text])}
            onChange={(rows) => change({ rows })}
          />
        </>
      }
    >
      <Loaded result={result}>
        {(answer) => (
          <>
            <Growth answer={answer} selection={selection} by={by} />
            <Trust basis={answer}>
              <RowCount shown={answer.rows.length} all={answer.rowCount} by={by} />
            </Trust>
          </>
        )}
      </Loaded>
    </Card>
  );
}
