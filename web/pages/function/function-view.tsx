import { Copy, Flame, Timer } from 'lucide-react';
import type { ReactNode } from 'react';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { classStart, isJava } from '../../../profile/packages.ts';
import type { FunctionAnswer } from '../../../services/query/api/functions.ts';
import { Card, Figure } from '../../components/card.tsx';
import { FunctionName, weightColumn } from '../../components/cells.tsx';
import { IconButton, Segmented } from '../../components/controls.tsx';
import { Link } from '../../components/link.tsx';
import { Empty, Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { FlameGraph } from '../../flame/flame-graph.tsx';
import { useApi } from '../../lib/api.ts';
import { copyText } from '../../lib/clipboard.ts';
import { durationOf, formatShare, formatWeight } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import { markerMeaning } from '../../lib/markers.ts';
import { useSelection } from '../../lib/selection.ts';
import { typeOf, withLabel } from '../../lib/selector.ts';
import { useRate } from '../../timeline/hooks.ts';
import { Lines } from './lines.tsx';

type Neighbour = FunctionAnswer['callers'][number];
type Service = FunctionAnswer['services'][number];

function Neighbours({ title, rows, answer }: { title: string; rows: Neighbour[]; answer: FunctionAnswer }): ReactNode {
  const columns: Column<Neighbour>[] = [
    {
      title: 'Function',
      cell: (row) => (
        <Link to="/function" changes={{ name: row.name }}>
          <FunctionName {...row} />
        </Link>
      ),
    },
    weightColumn('Total', (row: Neighbour) => row.total, answer.total, answer.unit),
  ];
  return (
    <Card title={title} note="shares of this function">
      {rows.length === 0 ? (
        <Empty title={`No ${title.toLowerCase()} were sampled`} />
      ) : (
        <Table columns={columns} rows={rows} keyOf={(row) => `${row.kind} ${row.name}`} />
      )}
    </Card>
  );
}

function Services({ answer }: { answer: FunctionAnswer }): ReactNode {
  const { query } = useSelection();
  const columns: Column<Service>[] = [
    {
      title: 'Service',
      cell: ({ name }) => (
        <button
          type="button"
          className="plain clip"
          title={`Show only ${name}`}
          onClick={() => change({ q: withLabel(query, SERVICE_LABEL, name) })}
        >
          {name}
        </button>
      ),
    },
    {
      title: 'Of service',
      width: 84,
      isNumeric: true,
      hint: "Its share of the service's cost",
      cell: (row) => formatShare(row.total, row.selectionTotal),
    },
    weightColumn('Total', (row: Service) => row.total, answer.total, answer.unit),
  ];
  return (
    <Card title="By service">
      <Table columns={columns} rows={answer.services} keyOf={({ name }) => name} />
      <Trust basis={answer} share={answer.total / answer.selectionTotal} />
    </Card>
  );
}

function Heading({ name, answer }: { name: string; answer: FunctionAnswer }): ReactNode {
  const rate = useRate(useSelection().query);
  const start = isJava(name, 'unknown') ? classStart(name) : 0;
  const note = (weight: number): string =>
    `${formatWeight(weight, answer.unit)} · ${rate.format(rate.of(weight, durationOf(answer)))}`;
  return (
    <div className="function-heading">
      <div className="card">
        <h1>
          <span className="muted">{name.slice(0, Math.max(0, start - 1))}</span>
          {name.slice(start)}
        </h1>
        {markerMeaning(name) && <p className="note">{markerMeaning(name)}</p>}
        <div className="actions">
          <IconButton icon={Copy} label="Copy the name" onClick={() => copyText(name)} />
          <Link to="/explore" changes={{ fn: name }} className="button">
            <Flame /> Mark in the flame graph
          </Link>
          {answer.isCounted && (
            <Link to="/calls" changes={{ search: name }} className="button">
              <Timer /> Times and percentiles
            </Link>
          )}
        </div>
      </div>
      <Figure label="Self" value={formatShare(answer.self, answer.selectionTotal)} note={note(answer.self)} />
      <Figure label="Total" value={formatShare(answer.total, answer.selectionTotal)} note={note(answer.total)} />
    </div>
  );
}

function FunctionDetail({ name, answer }: { name: string; answer: FunctionAnswer }): ReactNode {
  const selection = useSelection();
  const directionText = useParameter('graph');
  // What an allocation or a lock has beneath it is its class.
  const hasCallees = answer.callees.length > 0 || ['alloc', 'lock'].includes(typeOf(selection.query));
  const direction = directionText || (hasCallees ? 'callees' : 'callers');
  const hasStacks = !answer.isCounted;
  return (
    <>
      {hasStacks && (
        <div className="columns three function-row">
          <Lines name={name} share={answer.total / answer.selectionTotal} />
          <Neighbours title="Callers" rows={answer.callers} answer={answer} />
          <Neighbours title="Callees" rows={answer.callees} answer={answer} />
        </div>
      )}
      <Services answer={answer} />
      {hasStacks && (
        <Card
          title="Call paths"
          className="fill"
          actions={
            <Segmented
              label="Direction"
              value={direction}
              options={[
                ['callers', 'Callers'],
                ['callees', 'Callees'],
              ]}
              onChange={(graph) => change({ graph, zoom: undefined })}
            />
          }
        >
          <FlameGraph
            parameters={{ ...selection, focus: name, invert: direction === 'callers' }}
            zoomParameter="zoom"
          />
        </Card>
      )}
    </>
  );
}

export function FunctionView(): ReactNode {
  const name = useParameter('name');
  const result = useApi('function', { ...useSelection(), name }, { enabled: name !== '' });
  if (!name) return <Empty title="No function is chosen">Pick one from a function table or a flame graph.</Empty>;
  return (
    <Loaded result={result}>
      {(answer) => (
        <div className="page-rows">
          <Heading name={name} answer={answer} />
          {answer.total > 0 ? (
            <FunctionDetail name={name} answer={answer} />
          ) : answer.isCounted ? (
            <Empty title="No call of it was counted in this selection">
              <p>Only probed methods are counted, and only while the probe is in.</p>
            </Empty>
          ) : (
            <Empty title="It was not sampled in this selection">
              <p>
                It may still have run, too briefly to be seen. Widen the range, or remove a label from the selector.
              </p>
            </Empty>
          )}
        </div>
      )}
    </Loaded>
  );
}
