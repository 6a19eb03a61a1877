import { type ReactNode, useCallback, useMemo } from 'react';
import type { SlowAnswer, SlowRow } from '../../../services/query/api/endpoints-schema.ts';
import { Card, Figure } from '../../components/card.tsx';
import { FunctionName } from '../../components/cells.tsx';
import { Select } from '../../components/controls.tsx';
import { Link } from '../../components/link.tsx';
import { Empty, Loaded, WarningsOnce } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { overlayOf } from '../../flame/diff-graph.tsx';
import { Differences } from '../../flame/differences.ts';
import { FlameTree } from '../../flame/flame-tree.ts';
import { FlameView } from '../../flame/flame-view.tsx';
import { useApi } from '../../lib/api.ts';
import { formatWeight, plural } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import { typeOf } from '../../lib/query-text.ts';
import type { Theme } from '../../lib/theme.ts';
import { reshape, type Selection } from '../../lib/use-selection.ts';
import { VerdictBadge } from '../compare/change-table.tsx';

const PERCENTILES = ['50', '90', '95', '99'].map((percent) => [percent, `p${percent}`] as const);

function Summary({ answer, type }: { answer: SlowAnswer; type: string }): ReactNode {
  const { culprits, functions, unit, graphs } = answer;
  const first = culprits[0] ?? functions.find(({ verdict }) => verdict === 'more');
  const sideFigure = (label: string, { requests, meanNanos, perRequest }: SlowAnswer['slow']): ReactNode => (
    <Figure
      label={label}
      value={requests > 0 ? formatWeight(Math.round(meanNanos), 'nanoseconds') : '–'}
      note={`${plural(requests, 'request')} · ${formatWeight(perRequest, unit)} of ${type} each`}
    />
  );
  return (
    <div className="comparison-top request-top">
      <section className="figure headline" aria-label="Outcome">
        {first ? (
          <strong>
            A slow request takes <span className="more">{formatWeight(first.change, unit)}</span> more in{' '}
            <Link to="/function" changes={{ name: first.name }} title="Open its lines and callers">
              <FunctionName name={first.name} kind={first.kind} />
            </Link>
          </strong>
        ) : (
          <strong>{graphs ? 'No function stands out from noise' : 'Cannot tell'}</strong>
        )}
        <span className="note">{answer.reason}</span>
      </section>
      {sideFigure('Slow requests, mean', answer.slow)}
      {sideFigure('The others, mean', answer.usual)}
    </div>
  );
}

function SlowGraph({
  answer,
  graphs,
  type,
}: Required<Pick<SlowAnswer, 'graphs'>> & { answer: SlowAnswer; type: string }): ReactNode {
  const tree = useMemo(() => new FlameTree(graphs.slow), [graphs]);
  const overlay = useCallback(
    (drawn: FlameTree, theme: Theme) => {
      const { slow, usual, unit } = answer;
      // With no sample in the usual requests, any scale will do.
      const scale = usual.perRequest / slow.perRequest || 1;
      const differences = new Differences(drawn, new FlameTree(graphs.usual), false, {
        ...answer,
        method: 'jvms',
        scale,
      });
      return overlayOf(drawn, differences, theme, 'For each request, on this path, with callees.', (node) => {
        const { baseShare, share } = differences.of(node);
        return {
          Slow: formatWeight(share * slow.perRequest, unit),
          Others: Number.isNaN(baseShare) ? 'little' : formatWeight(baseShare * usual.perRequest, unit),
        };
      });
    },
    [answer, graphs],
  );
  return (
    <FlameView
      tree={tree}
      type={type}
      zoomKey={useParameter('zoom')}
      onZoom={(zoom) => change({ zoom })}
      overlayOf={overlay}
      linksOf={(name) => (
        <Link to="/function" changes={{ name }} className="button small">
          Lines and callers
        </Link>
      )}
    />
  );
}

function Rises({ answer: { culprits, functions, unit } }: { answer: SlowAnswer }): ReactNode {
  const format = (weight: number): string => formatWeight(Math.max(0, weight), unit);
  const columns: Column<SlowRow>[] = [
    {
      title: 'Function',
      cell: ({ name, kind }) => (
        <Link to="/function" changes={{ name }} title="Open its lines and callers">
          <FunctionName name={name} kind={kind} />
        </Link>
      ),
    },
    { title: 'Verdict', width: 70, cell: ({ verdict }) => <VerdictBadge verdict={verdict} /> },
    {
      title: 'Slow',
      hint: 'For each slow request',
      isNumeric: true,
      isOptional: true,
      cell: ({ slow }) => format(slow),
    },
    {
      title: 'Others',
      hint: 'For each other request',
      isNumeric: true,
      isOptional: true,
      cell: ({ usual }) => format(usual),
    },
    {
      title: 'More',
      isNumeric: true,
      cell: (row) => (
        <span title={`Sampling error: ${format(row.low)} to ${format(row.high)}`}>{format(row.change)}</span>
      ),
    },
  ];
  const hasCulprits = culprits.length > 0;
  return (
    <Card
      title={hasCulprits ? 'Where it starts' : 'Largest differences'}
      note={hasCulprits ? 'each with all that it calls' : 'by their own weight'}
      className="culprits"
    >
      <Table columns={columns} rows={hasCulprits ? culprits : functions} keyOf={({ name }) => name} isLazy />
    </Card>
  );
}

/** What one endpoint's slow requests did that its others did not. `children` go beside the graph. */
export function SlowView({ selection, children }: { selection: Selection; children: ReactNode }): ReactNode {
  const percentile = useParameter('percentile') || '95';
  const type = typeOf(selection.query);
  return (
    <Loaded result={useApi('endpoints/slow', { ...selection, percentile: Number(percentile) })}>
      {(answer) => (
        <div className="page-rows">
          <Summary answer={answer} type={type} />
          <WarningsOnce warnings={answer.warnings} />
          <div className="stacks fill">
            <Card
              title="Slow against usual"
              note="one slow request, on average"
              className="graph-card"
              actions={
                <Select
                  label="Slow from"
                  value={percentile}
                  options={PERCENTILES}
                  onChange={(next) => reshape({ percentile: next })}
                />
              }
            >
              {answer.graphs ? (
                <SlowGraph answer={answer} graphs={answer.graphs} type={type} />
              ) : (
                <Empty title="There is nothing to compare" />
              )}
            </Card>
            <div className="changes">
              {answer.functions.length > 0 && <Rises answer={answer} />}
              {children}
            </div>
          </div>
        </div>
      )}
    </Loaded>
  );
}
