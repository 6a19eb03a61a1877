import type { ReactNode } from 'react';
import { ENDPOINT_TAG } from '../../../profile/tags.ts';
import type { Endpoint, EndpointsQuery } from '../../../services/query/api/endpoints-schema.ts';
import { Sparkline } from '../../components/cells.tsx';
import { Link } from '../../components/link.tsx';
import { Empty, Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { formatCount, formatNumber, formatShare, formatWeight, plural } from '../../lib/format.ts';
import { type Changes, change, useParameter } from '../../lib/location.ts';
import { withLabel, withType } from '../../lib/query-text.ts';
import { type Selection, selectionLink } from '../../lib/use-selection.ts';

type Sort = EndpointsQuery['sort'];

const SORTS: Sort[] = ['requests', 'errors', 'p50Nanos', 'p99Nanos', 'cpuNanos', 'allocBytes', 'waitNanos', 'name'];

function columnsOf(selection: Selection): Column<Endpoint>[] {
  const linkTo = ({ name }: Endpoint, type?: string): Changes => {
    const query = withLabel(selection.query, ENDPOINT_TAG.name, name);
    return selectionLink({ ...selection, query: type ? withType(query, type) : query });
  };
  // Most of a slow request's time is spent waiting, which only `wall` shows.
  const elapsedType = ({ wallNanos }: Endpoint): string => (wallNanos ? 'wall' : 'cpu');
  const figure = (
    title: string,
    key: Exclude<Sort, 'name'>,
    hint: string,
    path: string,
    typeOf: (row: Endpoint) => string,
  ): Column<Endpoint> => ({
    title,
    hint,
    sortKey: key,
    isNumeric: true,
    isOptional: key !== 'p99Nanos',
    cell: (row) => {
      const value = row[key];
      if (value === undefined) return <span className="muted">–</span>;
      return (
        <Link to={path} changes={linkTo(row, typeOf(row))} className="onward" title={hint}>
          {formatWeight(Math.round(value), key === 'allocBytes' ? 'bytes' : 'nanoseconds')}
        </Link>
      );
    },
  });
  return [
    {
      title: 'Endpoint',
      sortKey: 'name',
      cell: (row) => (
        <Link to="/explore" changes={linkTo(row)} className="onward whole-name" title="Open its flame graph">
          {row.name}
        </Link>
      ),
    },
    {
      title: 'Rate',
      hint: 'Requests a second in all these JVMs together, over the whole range',
      sortKey: 'requests',
      isNumeric: true,
      cell: (row) => <span title={plural(row.requests, 'request')}>{formatNumber(row.requestsPerSecond)}/s</span>,
    },
    {
      title: 'Errors',
      sortKey: 'errors',
      isNumeric: true,
      cell: (row) =>
        row.errors === 0 ? (
          <span className="muted">0%</span>
        ) : (
          <Link
            to="/endpoints"
            changes={{ ...linkTo(row, elapsedType(row)), failed: '1' }}
            className="onward failed"
            title={`${formatCount(row.errors)} failed. Open the failed requests`}
          >
            {formatShare(row.errors, row.requests)}
          </Link>
        ),
    },
    figure('p50', 'p50Nanos', 'Half of the requests took longer. Opens the slow ones', '/endpoints', elapsedType),
    figure('p99', 'p99Nanos', 'One request in a hundred took longer. Opens the slow ones', '/endpoints', elapsedType),
    {
      title: 'Latency',
      hint: 'The mean duration over time, from zero to its own peak',
      width: 110,
      isOptional: true,
      cell: ({ trend }) => <Sparkline values={trend.meanNanos} />,
    },
    figure('CPU each', 'cpuNanos', 'CPU time for each request. Opens its flame graph', '/explore', () => 'cpu'),
    figure(
      'Alloc. each',
      'allocBytes',
      'Allocation for each request. Opens its flame graph',
      '/explore',
      () => 'alloc',
    ),
    figure(
      'Waiting each',
      'waitNanos',
      'The mean duration less the CPU time. Opens its flame graph',
      '/explore',
      (row) => (row.wallNanos ? 'wall' : 'lock'),
    ),
    {
      title: 'Change',
      width: 80,
      cell: (row) => (
        <Link
          to="/explain"
          changes={linkTo(row)}
          className="onward"
          title="Say why it is slower than before this range"
        >
          Explain
        </Link>
      ),
    },
  ];
}

function NoEndpoints(): ReactNode {
  return (
    <Empty title="No requests were counted in this range">
      <p>
        Start a service that has OpenTelemetry's Java agent with <code>fleetflame run</code>.
      </p>
      <p>
        Or set <code>otel.javaagent.extensions</code> to the file that <code>fleetflame agent-path --otel</code> prints.
      </p>
    </Empty>
  );
}

interface EndpointTableProps {
  selection: Selection;
  search?: string;
  /** The parameter of the URL that holds the order. */
  sortParameter?: string;
}

/** Each endpoint's requests, and what one costs. Every figure leads to the stacks behind it. */
export function EndpointTable({ selection, search, sortParameter = 'sort' }: EndpointTableProps): ReactNode {
  const sortText = useParameter(sortParameter);
  const sort = SORTS.find((each) => each === sortText) ?? 'totalNanos';
  return (
    <Loaded result={useApi('endpoints', { ...selection, search, sort })}>
      {(answer) => (
        <>
          {answer.endpoints.length > 0 ? (
            <Table
              columns={columnsOf(selection)}
              rows={answer.endpoints}
              keyOf={({ name }) => name}
              sort={sort}
              onSort={(key) => change({ [sortParameter]: key })}
            />
          ) : search && answer.requests > 0 ? (
            <Empty title="No endpoint matches">Search for a shorter part of the name.</Empty>
          ) : (
            <NoEndpoints />
          )}
          <Trust basis={answer}>
            {answer.requests > 0 && (
              <span>
                {plural(answer.requests, 'request')} ·{' '}
                {answer.endpointCount > answer.endpoints.length && `${formatCount(answer.endpoints.length)} of `}
                {plural(answer.endpointCount, 'endpoint')}
                {sort === 'totalNanos' && ', by time spent'} · Percentiles are within 3.2%
              </span>
            )}
          </Trust>
        </>
      )}
    </Loaded>
  );
}
