import type { ReactNode } from 'react';
import { wordsOf } from '../../../profile/profile-types.ts';
import type { TimelineAnswer } from '../../../services/query/api/timeline-schema.ts';
import { Card } from '../../components/card.tsx';
import { averageColumn, Sparkline, weightColumn } from '../../components/cells.tsx';
import { NoSamples } from '../../components/no-samples.tsx';
import { Empty, Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { plural } from '../../lib/format.ts';
import { typeOf } from '../../lib/query-text.ts';
import { reshape, type Selection } from '../../lib/use-selection.ts';
import { BY_POOL, drawnBuckets, type Series, seriesOf } from '../../timeline/timeline-series.ts';
import { shareOfSelection, useRate, useTimeline } from '../../timeline/use-timeline.ts';
import { useShareBase } from './narrowing.tsx';
import { StacksView } from './stacks-view.tsx';

const MAX_POOLS = 200;

function PoolTable({
  answer,
  selection: { query, pool },
}: {
  answer: TimelineAnswer;
  selection: Selection;
}): ReactNode {
  const rate = useRate(query);
  const shareBase = useShareBase()(answer);
  const rows = seriesOf(answer, rate, true);
  const drawn = drawnBuckets(answer.edgesMs, answer.completeUntilMs, rows);
  const columns: Column<Series>[] = [
    {
      title: 'Pool',
      cell: ({ value, title }) =>
        value ? (
          <button type="button" className="plain whole-name" onClick={() => reshape({ pool: value })}>
            {title}
          </button>
        ) : (
          <span className="muted">{title}</span>
        ),
    },
    {
      title: 'Activity',
      hint: 'Each from zero to its own peak',
      isOptional: true,
      cell: ({ rates, color }) => <Sparkline values={rates.slice(...drawn)} color={color} />,
    },
    averageColumn(query, rate, answer),
    weightColumn(wordsOf(typeOf(query)).total, (row: Series) => row.total, shareBase, answer.unit),
  ];
  if (answer.total === 0) return <NoSamples query={query} basis={answer} />;
  if (answer.isCounted)
    return <Empty title="Probes do not tell threads apart">Choose another type to see the pools.</Empty>;
  return (
    <Table
      columns={columns}
      rows={rows}
      keyOf={({ value }) => JSON.stringify([value])}
      isCurrent={({ value }) => !!pool && value === pool}
    />
  );
}

export function ThreadsView({ selection }: { selection: Selection }): ReactNode {
  const pools = useTimeline({ ...selection, splitBy: BY_POOL, limit: MAX_POOLS });
  return (
    <>
      <Card
        title="Thread pools"
        note={!selection.pool && 'click one to narrow the page to it'}
        className="pools"
        actions={
          selection.pool && (
            <button type="button" onClick={() => reshape({ pool: undefined })}>
              Show all pools
            </button>
          )
        }
      >
        <Loaded result={pools}>
          {(answer) => (
            <>
              <PoolTable answer={answer} selection={selection} />
              <Trust basis={answer} share={shareOfSelection(answer)}>
                {!answer.isCounted && <span>{plural(answer.series.length + (answer.other?.count ?? 0), 'pool')}</span>}
              </Trust>
            </>
          )}
        </Loaded>
      </Card>
      <StacksView selection={selection} />
    </>
  );
}
