import type { ReactNode } from 'react';
import type { TimelineAnswer } from '../../../services/query/api/timeline.ts';
import { Card } from '../../components/card.tsx';
import { averageColumn, Sparkline, weightColumn } from '../../components/cells.tsx';
import { Empty, Loaded, NoSamples, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { plural } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import { type Selection, useSelection } from '../../lib/selection.ts';
import { useRate, useTimeline } from '../../timeline/hooks.ts';
import { BY_POOL, type Series, seriesOf, wholeBuckets } from '../../timeline/series.ts';
import { StacksView } from './stacks-view.tsx';

const MAX_POOLS = 200;

function PoolTable({ answer, onPick }: { answer: TimelineAnswer; onPick(pool: string): void }): ReactNode {
  const rate = useRate(useSelection().query);
  const pool = useParameter('pool');
  const buckets = wholeBuckets(answer.edgesMs, answer.completeUntilMs);
  const columns: Column<Series>[] = [
    {
      title: 'Pool',
      cell: ({ value, title }) =>
        value ? (
          <button type="button" className="plain clip" title={title} onClick={() => onPick(value)}>
            {title}
          </button>
        ) : (
          <span className="muted">{title}</span>
        ),
    },
    {
      title: 'Activity',
      hint: 'Each from zero to its own peak',
      cell: ({ rates, color }) => <Sparkline values={rates.slice(...buckets)} color={color} />,
    },
    averageColumn(rate, answer),
    weightColumn('Cost', (row: Series) => row.total, answer.total, answer.unit),
  ];
  return (
    <>
      {answer.total === 0 ? (
        <NoSamples />
      ) : answer.isCounted ? (
        <Empty title="Probes do not tell threads apart">Choose another type to see the pools.</Empty>
      ) : (
        <Table
          columns={columns}
          rows={seriesOf(answer, rate, true)}
          keyOf={({ value }) => JSON.stringify([value])}
          isCurrent={({ value }) => !!pool && value === pool}
        />
      )}
      <Trust basis={answer}>
        {!answer.isCounted && (
          <span className="clip">{plural(answer.series.length + (answer.other?.count ?? 0), 'pool')}</span>
        )}
      </Trust>
    </>
  );
}

export function ThreadsView({ selection }: { selection: Selection }): ReactNode {
  const pools = useTimeline({ ...selection, pool: undefined, splitBy: BY_POOL, limit: MAX_POOLS });
  const pick = (name: string): void => change({ pool: name === selection.pool ? undefined : name, zoom: undefined });
  return (
    <>
      <Card title="Thread pools" note="click one to see only its stacks" className="pools">
        <Loaded result={pools}>{(answer) => <PoolTable answer={answer} onPick={pick} />}</Loaded>
      </Card>
      <StacksView selection={selection} />
    </>
  );
}
