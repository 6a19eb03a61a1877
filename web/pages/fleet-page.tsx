import type { ReactNode } from 'react';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import { sum } from '../../profile/model.ts';
import { wordsOf } from '../../profile/profile-types.ts';
import type { ServicesAnswer } from '../../services/query/api/catalog.ts';
import { Card, Figure } from '../components/card.tsx';
import { Sparkline, weightColumn } from '../components/cells.tsx';
import { SearchBox } from '../components/controls.tsx';
import { FunctionTable } from '../components/function-table.tsx';
import { Link } from '../components/link.tsx';
import { QueryBar } from '../components/query-bar.tsx';
import { Empty, Loaded, NoSamples, Trust } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { useApi } from '../lib/api.ts';
import { durationOf, formatAge, formatCount, formatRange, formatWeight, plural } from '../lib/format.ts';
import { useTitle } from '../lib/hooks.ts';
import { change, navigate, pageHref, useParameter, useParameters } from '../lib/location.ts';
import { useSelection } from '../lib/selection.ts';
import { typeOf, withLabel } from '../lib/selector.ts';
import { useRate, useTimeline } from '../timeline/hooks.ts';
import { ratesOf, seriesOf, wholeBuckets } from '../timeline/series.ts';
import { Timeline } from '../timeline/timeline.tsx';
import { UnlessStopped } from './control/stop-banner.tsx';

type Service = ServicesAnswer['services'][number];

const ORDERS: Record<string, (a: Service, b: Service) => number> = {
  name: (a, b) => a.name.localeCompare(b.name),
  jvms: (a, b) => b.jvmsAtEnd - a.jvmsAtEnd,
  cost: (a, b) => b.total - a.total,
};

function ServiceTable({ answer }: { answer: ServicesAnswer }): ReactNode {
  const selection = useSelection();
  const rate = useRate(selection.query);
  const timeline = useTimeline({ ...selection, splitBy: SERVICE_LABEL }).data;
  const colors = new Map(timeline && seriesOf(timeline, rate, true).map(({ value, color }) => [value, color]));
  const [start, end] = wholeBuckets(answer.edgesMs, timeline?.completeUntilMs ?? answer.toMs);
  const orderName = useParameter('order');
  const order = Object.hasOwn(ORDERS, orderName) ? orderName : 'cost';
  const wanted = useParameter('service').toLowerCase();
  const rows = answer.services.filter(({ name }) => name.toLowerCase().includes(wanted)).sort(ORDERS[order]);
  const columns: Column<Service>[] = [
    {
      title: 'Service',
      sortKey: 'name',
      cell: ({ name }) => (
        <Link
          to="/explore"
          changes={{ q: withLabel(selection.query, SERVICE_LABEL, name) }}
          className="strong"
          title={name}
        >
          {name}
        </Link>
      ),
    },
    {
      title: 'Trend',
      hint: 'Each from zero to its own peak',
      cell: ({ name, trend, total, lastSeenMs }) => (
        <UnlessStopped service={name}>
          {total > 0 ? (
            <Sparkline values={ratesOf(trend, answer.edgesMs, rate).slice(start, end)} color={colors.get(name)} />
          ) : (
            <span className="muted">Last seen {formatAge(lastSeenMs)}</span>
          )}
        </UnlessStopped>
      ),
    },
    {
      title: 'JVMs',
      width: 68,
      isNumeric: true,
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
      width: 92,
      isNumeric: true,
      hint: 'In the latest step that is complete',
      cell: ({ trend }) => (end > 0 ? rate.formatBare(ratesOf(trend, answer.edgesMs, rate)[end - 1]) : '–'),
    },
    {
      title: 'Average',
      width: 92,
      isNumeric: true,
      hint: 'Over the whole range',
      cell: ({ total }) => rate.formatBare(rate.of(total, durationOf(answer))),
    },
    { ...weightColumn('Cost', (row: Service) => row.total, answer.total, answer.unit), sortKey: 'cost' },
  ];
  if (answer.services.length === 0) return <NoSamples />;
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

function Figures(): ReactNode {
  const selection = useSelection();
  const rate = useRate(selection.query);
  const services = useApi('services', selection);
  const timeline = useTimeline({ ...selection, splitBy: SERVICE_LABEL });
  const answer = services.isPlaceholderData ? undefined : services.data;
  const chart = timeline.isPlaceholderData ? undefined : timeline.data;
  const last = chart ? wholeBuckets(chart.edgesMs, chart.completeUntilMs)[1] - 1 : -1;
  const hasLatest = chart && last >= 0;
  const active = answer?.services.filter(({ total }) => total > 0);
  return (
    <div className="figures">
      <Figure
        label={`${rate.title}, latest`}
        value={hasLatest ? rate.formatBare(sum(seriesOf(chart, rate, true).map(({ rates }) => rates[last]))) : '–'}
        note={hasLatest && formatRange({ fromMs: chart.edgesMs[last], toMs: chart.edgesMs[last + 1] })}
      />
      <Figure
        label={wordsOf(typeOf(selection.query)).total}
        value={answer ? formatWeight(answer.total, answer.unit) : '–'}
        note={answer && (answer.isCounted ? 'Counted, not sampled' : plural(answer.samples, 'sample'))}
      />
      <Figure
        label="Services"
        value={active ? formatCount(active.length) : '–'}
        note={answer && active && `${formatCount(answer.services.length - active.length)} silent in this range`}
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
  const parameters = useParameters();
  const explore = (name: string): void =>
    navigate(pageHref('/explore', parameters, { q: withLabel(selection.query, SERVICE_LABEL, name) }));
  return (
    <>
      <QueryBar />
      <div className="overview-top">
        <Figures />
        <Card title={`${useRate(selection.query).title} by service`} className="chart-card tall">
          <Timeline parameters={{ ...selection, splitBy: SERVICE_LABEL }} onPick={explore} />
        </Card>
      </div>
      <div className="columns fill">
        <Card title="Services" actions={<SearchBox parameter="service" label="Find a service" />} className="roomy">
          <Loaded result={useApi('services', selection)}>
            {(answer) => (
              <>
                <ServiceTable answer={answer} />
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
          <FunctionTable selection={selection} search={useParameter('search')} />
        </Card>
      </div>
    </>
  );
}
