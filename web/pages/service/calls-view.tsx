import type { ReactNode } from 'react';
import type { CallsAnswer, CallsQuery } from '../../../services/query/api/calls-schema.ts';
import { Card } from '../../components/card.tsx';
import { FunctionName } from '../../components/cells.tsx';
import { SearchBox } from '../../components/controls.tsx';
import { Link } from '../../components/link.tsx';
import { Empty, Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { formatCount, formatNumber, formatRange, formatWeight, plural } from '../../lib/format.ts';
import { useSettled } from '../../lib/hooks.ts';
import { change, useParameter } from '../../lib/location.ts';
import type { Selection } from '../../lib/use-selection.ts';

type Method = CallsAnswer['methods'][number];
type Sort = CallsQuery['sort'];

const SORTS: Sort[] = ['calls', 'meanNanos', 'p50Nanos', 'p99Nanos', 'name'];

function timeColumn(title: string, key: Exclude<Sort, 'name' | 'calls'>, hint: string): Column<Method> {
  const cell = ({ [key]: nanos, timedCalls }: Method): string =>
    nanos === undefined || timedCalls === 0 ? '–' : formatWeight(nanos, 'nanoseconds');
  return { title, cell, hint, sortKey: key, isNumeric: true, isOptional: key === 'meanNanos' || key === 'p50Nanos' };
}

function columnsOf(query: string): Column<Method>[] {
  return [
    {
      title: 'Method',
      sortKey: 'name',
      cell: ({ name }) => (
        <Link to="/function" changes={{ name, q: query }}>
          <FunctionName name={name} kind="java" />
        </Link>
      ),
    },
    { title: 'Calls', sortKey: 'calls', isNumeric: true, cell: ({ calls }) => formatCount(calls) },
    {
      title: 'Calls a second',
      hint: 'In all these JVMs together. Of two figures, the first is while its service had any probe in, and the second while it was being called',
      isOptional: true,
      isNumeric: true,
      cell: ({ callsPerSecond, mostCallsPerSecond: most }) =>
        formatNumber(callsPerSecond) + (most ? ` to ${formatNumber(most)}` : ''),
    },
    {
      title: 'Timed',
      hint: 'Calls that have ended. A recursive call is timed as part of its outermost one',
      isOptional: true,
      isNumeric: true,
      cell: ({ timedCalls }) => <span className="muted">{formatCount(timedCalls)}</span>,
    },
    timeColumn('Total', 'totalNanos', "Elapsed time with all that it calls, less the probes' own cost"),
    timeColumn('Mean', 'meanNanos', 'Of the timed calls'),
    timeColumn('p50', 'p50Nanos', 'Half of the timed calls took longer'),
    timeColumn('p99', 'p99Nanos', 'One in a hundred timed calls took longer'),
  ];
}

function NoCalls({ answer, selection }: { answer: CallsAnswer; selection: Selection }): ReactNode {
  if (answer.total > 0) return <Empty title="No method matches">Search for a shorter part of the name.</Empty>;
  if (selection.pool) return <Empty title="Probes do not tell threads apart">Remove the thread pool.</Empty>;
  if (selection.focus) return <Empty title="No call of the focused function was counted">Remove the focus.</Empty>;
  if (answer.probed) return <Empty title="Probes were in, but no probed method was called" />;
  return (
    <Empty title="No probe was in these JVMs in this range">
      <p>
        A probe counts and times every call of the methods that you choose. Add one with a fleet rule, or with the agent
        option <code>probe=com.shop.Cart.*</code>.
      </p>
    </Empty>
  );
}

function Methods({ selection }: { selection: Selection }): ReactNode {
  const sortText = useParameter('sort');
  const sort = SORTS.find((each) => each === sortText) ?? 'totalNanos';
  const search = useSettled(useParameter('search'));
  return (
    <Loaded result={useApi('calls', { ...selection, search, sort })}>
      {(answer) => (
        <>
          {answer.methods.length === 0 ? (
            <NoCalls answer={answer} selection={selection} />
          ) : (
            <Table
              columns={columnsOf(selection.query)}
              rows={answer.methods}
              keyOf={({ name }) => name}
              sort={sort}
              onSort={(key) => change({ sort: key })}
            />
          )}
          <Trust basis={answer}>
            <span>
              {answer.methodCount > answer.methods.length && `${formatCount(answer.methods.length)} of `}
              {plural(answer.methodCount, 'method')} · Percentiles are within 3.2%
              {answer.probed &&
                ` · Probes were in for ${formatWeight(answer.probed.durationMs * 1e6, 'nanoseconds')} of ${formatRange(answer.probed)}`}
            </span>
          </Trust>
        </>
      )}
    </Loaded>
  );
}

export function CallsView({ selection }: { selection: Selection }): ReactNode {
  return (
    <Card title="Probed methods" className="fill" actions={<SearchBox parameter="search" label="Find a method" />}>
      <Methods selection={selection} />
    </Card>
  );
}
