import { Copy, Flame, Timer } from 'lucide-react';
import type { ReactNode } from 'react';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { profileType } from '../../../profile/profile-types.ts';
import type { FunctionAnswer } from '../../../services/query/api/functions-schema.ts';
import { Card, Figure } from '../../components/card.tsx';
import { FunctionName, weightColumn } from '../../components/cells.tsx';
import { IconButton, SearchBox, Segmented } from '../../components/controls.tsx';
import { FunctionTable } from '../../components/function-table.tsx';
import { Link } from '../../components/link.tsx';
import { SourceLink, useSource } from '../../components/source.tsx';
import { Empty, Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { FlameGraph } from '../../flame/flame-graph.tsx';
import { useApi } from '../../lib/api.ts';
import { copyText } from '../../lib/clipboard.ts';
import { durationOf, formatShare, formatWeight, hasRate } from '../../lib/format.ts';
import { markerMeaning, splitName } from '../../lib/frame-names.ts';
import { change, useParameter } from '../../lib/location.ts';
import { serviceOf, typeOf, withLabel } from '../../lib/query-text.ts';
import { changeSelection, type Selection, useSelection } from '../../lib/use-selection.ts';
import { useRate } from '../../timeline/use-timeline.ts';
import { useShareBase } from '../service/narrowing.tsx';
import { Lines } from './lines.tsx';
import { RepositoryButton } from './repository.tsx';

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
          className="plain whole-name"
          title={`Show only ${name}`}
          onClick={() => changeSelection({ q: withLabel(query, SERVICE_LABEL, name) })}
        >
          {name}
        </button>
      ),
    },
    {
      title: 'Of service',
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

interface FunctionProps {
  selection: Selection;
  name: string;
  answer: FunctionAnswer;
}

function Heading({ selection, name, answer }: FunctionProps): ReactNode {
  const rate = useRate(selection.query);
  const { short, packageName } = splitName(name, 'unknown');
  const { selectionTotal, narrowedTotal = selectionTotal } = answer;
  const shareBase = useShareBase()({ total: narrowedTotal, selectionTotal });
  const source = useSource(selection).data;
  const file = useApi('function/lines', { ...selection, name }, { enabled: !answer.isCounted }).data?.file;
  const service = serviceOf(selection.query) ?? source?.source?.service;
  const figure = (label: string, weight: number): ReactNode => {
    const perSecond = hasRate(selection.query, answer) ? ` · ${rate.format(rate.of(weight, durationOf(answer)))}` : '';
    return (
      <Figure
        label={label}
        value={formatShare(weight, shareBase)}
        note={formatWeight(weight, answer.unit) + perSecond}
      />
    );
  };
  return (
    <div className="function-heading">
      <div className="card">
        <h1>
          {short}
          <span className="note">{packageName || markerMeaning(name)}</span>
        </h1>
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
          <SourceLink selection={selection} place={{ name, file }} className="button">
            Source
          </SourceLink>
          {service && source && <RepositoryButton service={service} repository={source.source} />}
        </div>
      </div>
      {figure('Self', answer.self)}
      {figure('Total', answer.total)}
    </div>
  );
}

function FunctionDetail({ selection, name, answer }: FunctionProps): ReactNode {
  const hasCallees = answer.callees.length > 0 || profileType(typeOf(selection.query)).endsInClass;
  const direction = useParameter('graph') || (hasCallees ? 'callees' : 'callers');
  if (answer.isCounted) return <Services answer={answer} />;
  return (
    <>
      <div className="columns function-row">
        <Lines selection={selection} name={name} share={answer.total / answer.selectionTotal} />
        <Neighbours title="Callers" rows={answer.callers} answer={answer} />
        <Neighbours title="Callees" rows={answer.callees} answer={answer} />
      </div>
      <div className="columns two-to-one fill">
        <Card
          title="Call paths"
          className="graph-card"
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
            parameters={{ ...selection, function: name, invert: direction === 'callers' }}
            zoomParameter="zoom"
          />
        </Card>
        <Services answer={answer} />
      </div>
    </>
  );
}

function NotSeen({ selection: { pool, focus, hide, own }, answer }: Omit<FunctionProps, 'name'>): ReactNode {
  if (answer.isCounted) {
    return (
      <Empty title="No call of it was counted in this selection">
        <p>Only probed methods are counted, and only while the probe is in.</p>
      </Empty>
    );
  }
  return (
    <Empty title="It was not sampled in this selection">
      <p>
        {pool || focus || hide || own
          ? 'The narrowing above may leave it out. Remove that, or widen the range.'
          : 'It may still have run, too briefly to be seen. Widen the range, or remove a label from the selector.'}
      </p>
    </Empty>
  );
}

function ChosenFunction({ selection, name }: Omit<FunctionProps, 'answer'>): ReactNode {
  return (
    <Loaded result={useApi('function', { ...selection, name })}>
      {(answer) => (
        <div className="page-rows">
          <Heading selection={selection} name={name} answer={answer} />
          {answer.total > 0 ? (
            <FunctionDetail selection={selection} name={name} answer={answer} />
          ) : (
            <NotSeen selection={selection} answer={answer} />
          )}
        </div>
      )}
    </Loaded>
  );
}

export function FunctionView({ selection }: { selection: Selection }): ReactNode {
  const name = useParameter('name');
  const search = useParameter('search');
  const isShareOfWhole = useParameter('share') === 'whole';
  // The key keeps one function's figures from showing under the next one's name.
  if (name) return <ChosenFunction key={name} selection={selection} name={name} />;
  return (
    <Card title="Choose a function" className="fill" actions={<SearchBox parameter="search" label="Find a function" />}>
      <FunctionTable selection={selection} search={search} isShareOfWhole={isShareOfWhole} />
    </Card>
  );
}
