import { type ReactNode, useMemo } from 'react';
import { ENDPOINT_TAG } from '../../../profile/tags.ts';
import type { DiffAnswer, DiffRow } from '../../../services/query/api/diff-schema.ts';
import { Card } from '../../components/card.tsx';
import { SearchBox, Segmented } from '../../components/controls.tsx';
import { Empty, Loaded } from '../../components/states.tsx';
import { DiffGraph } from '../../flame/diff-graph.tsx';
import { leadingFinding } from '../../flame/differences.ts';
import { useApi } from '../../lib/api.ts';
import { completeBase } from '../../lib/comparisons.ts';
import { change, useParameter } from '../../lib/location.ts';
import { withLabel } from '../../lib/query-text.ts';
import { parseCount } from '../../lib/typed-values.ts';
import type { Selection } from '../../lib/use-selection.ts';
import { BaseBar } from './base-bar.tsx';
import { ChangeTable, type Comparison } from './change-table.tsx';
import { EndpointChanges } from './endpoint-changes.tsx';
import { Summary } from './summary.tsx';

const MAX_ROWS = 2000;

interface ResultsProps {
  selection: Selection;
  comparison: Comparison;
  answer: DiffAnswer;
  isOutdated: boolean;
}

/** The graph's answer where its finding lies in one endpoint, whose stacks alone are then drawn. */
function ofLeadingEndpoint(answer: DiffAnswer): { endpoint?: string; drawn: DiffAnswer } {
  const { endpoints = [], functions, culprits } = answer;
  const row = endpoints.find(({ name }) => name === leadingFinding(answer)?.endpoint);
  if (!row || endpoints.length === 1) return { drawn: answer };
  const isOfIt = ({ endpoint = row.name }: DiffRow): boolean => endpoint === row.name;
  const scale = 1 / (1 + (row.growth ?? 0));
  const own = { endpoints: [row], functions: functions.filter(isOfIt), culprits: culprits.filter(isOfIt) };
  return { endpoint: row.name, drawn: { ...answer, ...own, scale } };
}

function Results({ selection, comparison, answer, isOutdated }: ResultsProps): ReactNode {
  const search = useParameter('search');
  const picked = useParameter('fn');
  const shown = useParameter('widths') === 'base' ? 'base' : 'query';
  const { base, baseTo } = comparison;
  // The answer's start holds still, where one worked out from the clock would ask again at each render.
  const baseFrom = comparison.baseFrom || (baseTo && String(answer.base.fromMs));
  const sides = { query: selection, base: { ...selection, ...completeBase(selection, { base, baseFrom, baseTo }) } };
  const { endpoint, drawn } = useMemo(() => ofLeadingEndpoint(answer), [answer]);
  for (const side of endpoint ? (['base', 'query'] as const) : [])
    sides[side] = { ...sides[side], query: withLabel(sides[side].query, ENDPOINT_TAG.name, endpoint) };
  return (
    <div className="page-rows">
      <Summary answer={answer} />
      <div className={answer.endpoints ? 'stacks differences fill by-request' : 'stacks differences fill'}>
        <Card
          title={endpoint ?? 'Differential flame graph'}
          className="graph-card"
          actions={
            <>
              <SearchBox parameter="search" replaces="fn" label="Search frames" />
              <Segmented
                label="Widths"
                value={shown}
                options={[
                  ['query', 'Query'],
                  ['base', 'Base'],
                ]}
                onChange={(side) => change({ widths: side === 'base' ? side : undefined })}
              />
            </>
          }
        >
          <DiffGraph
            sides={sides}
            answer={drawn}
            isOutdated={isOutdated}
            shown={shown}
            search={search}
            picked={picked}
          />
        </Card>
        <ChangeTable comparison={comparison} answer={answer} search={search} picked={picked}>
          {answer.endpoints && (
            <EndpointChanges endpoints={answer.endpoints} unit={answer.unit} query={selection.query} />
          )}
        </ChangeTable>
      </div>
    </div>
  );
}

export function CompareView({ selection }: { selection: Selection }): ReactNode {
  const requests = parseCount(useParameter('requests'));
  const baseRequests = parseCount(useParameter('baseRequests'));
  const comparison = {
    ...selection,
    base: useParameter('base'),
    baseFrom: useParameter('baseFrom'),
    baseTo: useParameter('baseTo'),
    // The counts are typed one after the other, and the first alone is no mistake.
    ...(requests && baseRequests && { requests, baseRequests }),
    warmUp: useParameter('warmUp'),
    per: useParameter('per') === 'second' ? ('second' as const) : undefined,
    limit: MAX_ROWS,
  };
  const hasBase = !!(comparison.base || comparison.baseFrom || comparison.baseTo);
  const result = useApi('diff', comparison, { enabled: hasBase });
  return (
    <>
      <BaseBar />
      {hasBase ? (
        <Loaded result={result}>
          {(answer) => (
            <Results
              selection={selection}
              comparison={comparison}
              answer={answer}
              isOutdated={result.isPlaceholderData}
            />
          )}
        </Loaded>
      ) : (
        <Empty title="Choose what to compare against">
          <p>Pick a release, a canary or an earlier time under Against, or write any base of your own.</p>
        </Empty>
      )}
    </>
  );
}
