import type { ReactNode } from 'react';
import type { TimelineAnswer } from '../../services/query/api/timeline.ts';
import { Card } from '../components/card.tsx';
import { averageColumn, Sparkline, weightColumn } from '../components/cells.tsx';
import { QueryBar } from '../components/query-bar.tsx';
import { Empty, Loaded, NoSamples, Trust } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { plural } from '../lib/format.ts';
import { useTitle } from '../lib/hooks.ts';
import { change, useParameter } from '../lib/location.ts';
import { useSelection } from '../lib/selection.ts';
import { useRate, useTimeline } from '../timeline/hooks.ts';
import { BY_POOL, type Series, seriesOf, wholeBuckets } from '../timeline/series.ts';
import { Timeline } from '../timeline/timeline.tsx';
import { PoolFilter } from './explore/pool-filter.tsx';
import { Stacks } from './explore/stacks.tsx';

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

export function ThreadsPage(): ReactNode {
  useTitle('Threads');
  const selection = useSelection();
  const pool = useParameter('pool');
  const pools = useTimeline({ ...selection, splitBy: BY_POOL, limit: MAX_POOLS });
  const pick = (name: string): void => change({ pool: name === pool ? undefined : name, zoom: undefined });
  return (
    <>
      <QueryBar>
        <PoolFilter />
      </QueryBar>
      <div className="columns threads-top">
        <Card title="Thread pools" note="click one to see only its stacks">
          <Loaded result={pools}>{(answer) => <PoolTable answer={answer} onPick={pick} />}</Loaded>
        </Card>
        <Card title={`${useRate(selection.query).title} by pool`} note="drag to select a range" className="no-legend">
          <Timeline parameters={{ ...selection, splitBy: BY_POOL }} />
        </Card>
      </div>
      <Stacks />
    </>
  );
}
