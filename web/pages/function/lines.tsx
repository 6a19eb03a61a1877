import type { ReactNode } from 'react';
import type { LinesAnswer } from '../../../services/query/api/functions.ts';
import { Card } from '../../components/card.tsx';
import { weightColumn } from '../../components/cells.tsx';
import { Empty, Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { change, useParameter } from '../../lib/location.ts';
import { useSelection } from '../../lib/selection.ts';

type Line = LinesAnswer['lines'][number];

function LineTable({ answer }: { answer: LinesAnswer }): ReactNode {
  const { file, lines, total, unit } = answer;
  const orderText = useParameter('order');
  const order = orderText === 'line' || orderText === 'self' ? orderText : 'total';
  const hottest = lines.reduce((most, row) => (row.total > most.total ? row : most), lines[0]);
  if (!lines.some(({ line }) => line > 0)) {
    return (
      <Empty title="No line numbers">
        <p>
          Native code and collapsed text have none. Lines are also kept for less long than totals: try a recent range.
        </p>
      </Empty>
    );
  }
  const columns: Column<Line>[] = [
    {
      title: file.slice(file.lastIndexOf('/') + 1) || 'Line',
      sortKey: 'line',
      cell: (row) => (
        <>
          <span className="mono">{row.line > 0 ? `line ${row.line}` : 'unknown'}</span>{' '}
          {row === hottest && row.line > 0 && <span className="badge hot">hottest</span>}
        </>
      ),
    },
    { ...weightColumn('Self', (row: Line) => row.self, total, unit), sortKey: 'self', hint: 'On the line itself' },
    {
      ...weightColumn('Total', (row: Line) => row.total, total, unit),
      sortKey: 'total',
      hint: 'With all that the line calls',
    },
  ];
  const rows = order === 'line' ? lines : lines.toSorted((a, b) => b[order] - a[order]);
  return (
    <Table
      columns={columns}
      rows={rows}
      keyOf={({ line }) => String(line)}
      sort={order}
      onSort={(key) => change({ order: key })}
    />
  );
}

export function Lines({ name, share }: { name: string; share: number }): ReactNode {
  return (
    <Card title="Lines" note="shares of this function">
      <Loaded result={useApi('function/lines', { ...useSelection(), name })}>
        {(answer) => (
          <>
            <LineTable answer={answer} />
            <Trust basis={answer} share={share} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
