import type { ReactNode } from 'react';
import { ENDPOINT_TAG, TRACE_TAG } from '../../../profile/tags.ts';
import type { KeptRequest } from '../../../services/query/api/endpoints-schema.ts';
import { Card, Figure } from '../../components/card.tsx';
import { Segmented } from '../../components/controls.tsx';
import { FunctionTable } from '../../components/function-table.tsx';
import { Empty, Loaded } from '../../components/states.tsx';
import { FlameGraph } from '../../flame/flame-graph.tsx';
import { useApi } from '../../lib/api.ts';
import { formatDateTime, formatWeight, plural } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import { typeOf, withLabel, withType } from '../../lib/query-text.ts';
import { changeSelection, type Selection } from '../../lib/use-selection.ts';

/** As long as ids are kept. Whoever pastes one seldom knows when it ran. */
const WHILE_IDS_LAST = { from: 'now-2d', to: 'now' };
const TYPES = ['wall', 'cpu', 'alloc', 'lock'].map((type) => [type, type] as const);

function Facts({ requests }: { requests: KeptRequest[] }): ReactNode {
  const [{ endpoint, service, instance, durationNanos, isFailed, startMs }] = requests;
  const others =
    requests.length > 1 ? `The stacks include ${plural(requests.length - 1, 'other request')} of this trace` : '';
  return (
    <div className="request-top">
      <Figure label="Endpoint" value={endpoint} note={`${service} · ${instance}`} />
      <Figure label="Duration" value={formatWeight(durationNanos, 'nanoseconds')} note={others} />
      <Figure label="Outcome" value={isFailed ? 'Failed' : 'Succeeded'} note={`Started ${formatDateTime(startMs)}`} />
    </div>
  );
}

function Stacks({ selection, requests }: { selection: Selection; requests: KeptRequest[] }): ReactNode {
  const picked = useParameter('fn');
  const pageQuery = useParameter('q');
  const type = typeOf(selection.query);
  const result = useApi('timeline', { ...selection, points: 1 });
  // Spans that another profiler tagged have samples, but no counted request.
  if (requests.length === 0 && result.data?.total === 0) {
    return (
      <Empty title="This trace was not kept">
        <p>Ids are kept for two days, and only for some requests: slow and failed ones first.</p>
        <p>Its samples still count under its endpoint. If another service served it, select that one, or all.</p>
      </Empty>
    );
  }
  const choose = (next: string): void => changeSelection({ q: withType(pageQuery, next) });
  return (
    <Loaded result={result}>
      {({ total }) => (
        <div className={total > 0 ? 'stacks fill' : 'stacks fill maximised'}>
          <Card
            title="Stacks of this trace"
            className="graph-card"
            actions={<Segmented label="Type of the stacks" value={type} options={TYPES} onChange={choose} />}
          >
            {total > 0 ? (
              <FlameGraph parameters={selection} zoomParameter="zoom" picked={picked} />
            ) : (
              <Empty title={`This request was kept, but has no sample of ${type}`}>
                <p>It may have been shorter than the time between two samples. Try another type.</p>
              </Empty>
            )}
          </Card>
          {total > 0 && (
            <Card title="Lines of own code">
              <FunctionTable
                selection={{ ...selection, own: true }}
                by="line"
                picked={picked}
                onPick={(row) => change({ fn: row.function === picked ? undefined : row.function })}
              />
            </Card>
          )}
        </div>
      )}
    </Loaded>
  );
}

/** One trace's stacks, or a statement that it was not kept. */
export function TraceView({ selection, trace }: { selection: Selection; trace: string }): ReactNode {
  const query = withLabel(selection.query, ENDPOINT_TAG.name, undefined);
  const inRange = useApi('requests', { query, from: selection.from, to: selection.to, trace });
  const isElsewhere = !inRange.isPlaceholderData && inRange.data?.requests.length === 0;
  const anyTime = useApi('requests', { query, ...WHILE_IDS_LAST, trace }, { enabled: isElsewhere });
  return (
    <Loaded result={isElsewhere ? anyTime : inRange}>
      {({ requests, traceId }) => {
        const range = requests.length > 0 && {
          from: String(Math.min(...requests.map(({ samplesFromMs }) => samplesFromMs))),
          to: String(Math.max(...requests.map(({ samplesToMs }) => samplesToMs))),
        };
        const ofTrace = { ...selection, ...range, query: withLabel(query, TRACE_TAG.name, traceId) };
        return (
          <div className="page-rows">
            {requests.length > 0 && <Facts requests={requests} />}
            <Stacks selection={ofTrace} requests={requests} />
          </div>
        );
      }}
    </Loaded>
  );
}
