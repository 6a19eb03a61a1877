import type { ReactNode } from 'react';
import type { LinesAnswer } from '../../../services/query/api/functions-schema.ts';
import { Card } from '../../components/card.tsx';
import { weightColumn } from '../../components/cells.tsx';
import { SourceLink } from '../../components/source.tsx';
import { Empty, Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { change, useParameter } from '../../lib/location.ts';
import type { Selection } from '../../lib/use-selection.ts';

type Line = LinesAnswer['lines'][number];

function LineTable({
  selection,
  name,
  answer,
}: {
  selection: Selection;
  name: string;
  answer: LinesAnswer;
}): ReactNode {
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
        <span className="with-action">
          <span className="whole-name">
            <span className="mono">{row.line > 0 ? `line ${row.line}` : 'unknown'}</span>
            {row.version && <span className="muted"> in {row.version}</span>}{' '}
            {row === hottest && row.line > 0 && <span className="badge hot">hottest</span>}
          </span>
          {row.line > 0 && <SourceLink selection={selection} place={{ ...row, name, file }} />}
        </span>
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
      keyOf={({ line, version }) => `${line} ${version}`}
      sort={order}
      onSort={(key) => change({ order: key })}
    />
  );
}

export function Lines({ selection, name, share }: { selection: Selection; name: string; share: number }): ReactNode {
  return (
    <Card title="Lines" note="shares of this function">
      <Loaded result={useApi('function/lines', { ...selection, name })}>
        {(answer) => (
          <>
            <LineTable selection={selection} name={name} answer={answer} />
            <Trust basis={answer} share={share} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
