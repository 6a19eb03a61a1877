import type { UseQueryResult } from '@tanstack/react-query';
import { type ReactNode, useMemo } from 'react';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import { sum } from '../../profile/model.ts';
import { wordsOf } from '../../profile/profile-types.ts';
import type { TimeRange } from '../../profile/time.ts';
import type { ServicesAnswer } from '../../services/query/api/catalog-schema.ts';
import { Card, Figure } from '../components/card.tsx';
import { Sparkline, weightColumn } from '../components/cells.tsx';
import { SearchBox } from '../components/controls.tsx';
import { FunctionTable } from '../components/function-table.tsx';
import { IdleNotice } from '../components/idle-notice.tsx';
import { Link } from '../components/link.tsx';
import { NoSamples } from '../components/no-samples.tsx';
import { QueryBar } from '../components/query-bar.tsx';
import { Empty, Loaded, Trust } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { DroppedFiles, withoutDroppedFiles } from '../import/dropped-files.tsx';
import { useApi } from '../lib/api.ts';
import { durationOf, formatAge, formatCount, formatRange, formatWeight, plural, type Rate } from '../lib/format.ts';
import { useTitle } from '../lib/hooks.ts';
import { change, navigate, pageHref, useCarriedParameters, useParameter } from '../lib/location.ts';
import { typeOf, withLabel } from '../lib/query-text.ts';
import { type Selection, useSelection, useWorkingSelection } from '../lib/use-selection.ts';
import { Timeline } from '../timeline/timeline.tsx';
import { ratesOf, seriesOf, wholeBuckets } from '../timeline/timeline-series.ts';
import { useRate, useTimeline } from '../timeline/use-timeline.ts';
import { UnlessStopped } from './control/stop-banner.tsx';

type Service = ServicesAnswer['services'][number];

const ORDERS: Record<string, (a: Service, b: Service) => number> = {
  name: (a, b) => a.name.localeCompare(b.name),
  jvms: (a, b) => b.jvmsAtEnd - a.jvmsAtEnd,
  cost: (a, b) => b.total - a.total,
};

/** The steps that are complete. The table and the figure above it both read the last, so that they add up. */
function trendsOf(answer: ServicesAnswer, rate: Rate): { latest?: TimeRange; of(service: Service): number[] } {
  const { edgesMs, completeUntilMs = answer.toMs } = answer;
  const [start, end] = wholeBuckets(edgesMs, completeUntilMs);
  return {
    latest: end > 0 ? { fromMs: edgesMs[end - 1], toMs: edgesMs[end] } : undefined,
    of: ({ trend }) => ratesOf(trend, edgesMs, rate).slice(start, end),
  };
}

function ServiceTable({ answer, fleet }: { answer: ServicesAnswer; fleet: Selection }): ReactNode {
  const { query } = useSelection();
  const rate = useRate(query);
  const trends = trendsOf(answer, rate);
  const timeline = useTimeline({ ...fleet, splitBy: SERVICE_LABEL }).data;
  const colors = new Map(timeline && seriesOf(timeline, rate, true).map(({ value, color }) => [value, color]));
  const orderName = useParameter('order');
  const order = Object.hasOwn(ORDERS, orderName) ? orderName : 'cost';
  const wanted = useParameter('service').toLowerCase();
  const rows = answer.services.filter(({ name }) => name.toLowerCase().includes(wanted)).sort(ORDERS[order]);
  const columns: Column<Service>[] = [
    {
      title: 'Service',
      sortKey: 'name',
      cell: ({ name }) => (
        <Link to="/explore" changes={{ q: withLabel(query, SERVICE_LABEL, name) }} className="strong whole-name">
          {name}
        </Link>
      ),
    },
    {
      title: 'Trend',
      width: 140,
      hint: 'Each from zero to its own peak',
      cell: (row) => (
        <UnlessStopped service={row.name} type={typeOf(query)}>
          {row.total > 0 ? (
            <Sparkline values={trends.of(row)} color={colors.get(row.name)} />
          ) : (
            <span className="muted whole-name">Last seen {formatAge(row.lastSeenMs)}</span>
          )}
        </UnlessStopped>
      ),
    },
    {
      title: 'JVMs',
      isNumeric: true,
      isOptional: true,
      sortKey: 'jvms',
      hint: 'Reporting at the end of the range, of all that reported in it',
      cell: ({ jvms, jvmsAtEnd }) => (
        <>
          {formatCount(jvmsAtEnd)}
          {jvms !== jvmsAtEnd && <span className="muted"> of {formatCount(jvms)}</span>}
        </>
      ),
    },
    {
      title: rate.shortTitle,
      isNumeric: true,
      hint: 'In the latest step that is complete',
      cell: (row) => (trends.latest ? rate.formatBare(trends.of(row).at(-1) ?? 0) : '–'),
    },
    {
      title: 'Average',
      isNumeric: true,
      isOptional: true,
      hint: 'Over the whole range',
      cell: ({ total }) => rate.formatBare(rate.of(total, durationOf(answer))),
    },
    {
      ...weightColumn(wordsOf(typeOf(query)).total, (row: Service) => row.total, answer.total, answer.unit),
      sortKey: 'cost',
      isOptional: true,
    },
  ];
  if (answer.services.length === 0) return <NoSamples query={query} basis={answer} />;
  if (rows.length === 0) return <Empty title="No service matches">Search for a shorter part of the name.</Empty>;
  return (
    <Table
      columns={columns}
      rows={rows}
      keyOf={({ name }) => name}
      sort={order}
      onSort={(key) => change({ order: key })}
    />
  );
}

function Figures({ services }: { services: UseQueryResult<ServicesAnswer> }): ReactNode {
  const { query } = useSelection();
  const rate = useRate(query);
  const answer = services.isPlaceholderData ? undefined : services.data;
  const trends = answer && trendsOf(answer, rate);
  const active = answer?.services.filter(({ total }) => total > 0);
  return (
    <div className="figures">
      <Figure
        label={`${rate.title}, latest`}
        value={active && trends?.latest ? rate.formatBare(sum(active.map((row) => trends.of(row).at(-1) ?? 0))) : '–'}
        note={trends?.latest && formatRange(trends.latest)}
      />
      <Figure
        label={wordsOf(typeOf(query)).total}
        value={answer ? formatWeight(answer.total, answer.unit) : '–'}
        note={answer && (answer.isCounted ? 'Counted, not sampled' : plural(answer.samples, 'sample'))}
      />
      <Figure
        label="Services"
        value={active ? formatCount(active.length) : '–'}
        note={answer && active && `${formatCount(answer.services.length - active.length)} with no samples`}
      />
      <Figure
        label="JVMs"
        value={active ? formatCount(sum(active.map(({ jvmsAtEnd }) => jvmsAtEnd))) : '–'}
        note={active && `${plural(sum(active.map(({ jvms }) => jvms)), 'run')} in this range`}
      />
    </div>
  );
}

export function FleetPage(): ReactNode {
  useTitle('Fleet');
  const selection = useSelection();
  const working = useWorkingSelection();
  const fleet = useMemo(() => ({ ...working, query: withoutDroppedFiles(working.query) }), [working]);
  const services = useApi('services', fleet);
  const carried = useCarriedParameters();
  const open = (name: string): void =>
    navigate(pageHref('/explore', carried, { q: withLabel(selection.query, SERVICE_LABEL, name) }));
  return (
    <>
      <QueryBar />
      <IdleNotice />
      <div className="fleet-top">
        <Figures services={services} />
        <Card title={`${useRate(selection.query).title} by service`} className="chart-card tall">
          <Timeline parameters={{ ...fleet, splitBy: SERVICE_LABEL }} onPick={open} />
        </Card>
      </div>
      <div className="columns fill">
        <Card title="Services" actions={<SearchBox parameter="service" label="Find a service" />} className="roomy">
          <Loaded result={services}>
            {(answer) => (
              <>
                <ServiceTable answer={answer} fleet={fleet} />
                <DroppedFiles selection={selection} />
                <Trust basis={answer} />
              </>
            )}
          </Loaded>
        </Card>
        <Card
          title="Costliest functions"
          note="across these services"
          actions={<SearchBox parameter="search" label="Find a function" />}
        >
          <FunctionTable selection={fleet} search={useParameter('search')} />
        </Card>
      </div>
    </>
  );
}
