import type { ReactNode } from 'react';
import { ENDPOINT_TAG } from '../../../profile/tags.ts';
import { Card } from '../../components/card.tsx';
import { Chip, CommitInput, SearchBox } from '../../components/controls.tsx';
import { useApi } from '../../lib/api.ts';
import { useSettled } from '../../lib/hooks.ts';
import { change, useParameter } from '../../lib/location.ts';
import { requiredValue, typeOf, withLabel, withType } from '../../lib/query-text.ts';
import { changeSelection, DEFAULT_QUERY, reshape, type Selection } from '../../lib/use-selection.ts';
import { EndpointTable } from './endpoint-table.tsx';
import { KeptRequests } from './kept-requests.tsx';
import { SlowView } from './slow-view.tsx';
import { TraceView } from './trace-view.tsx';

function TraceInput({ trace, query }: { trace: string; query: string }): ReactNode {
  const hasWall = useApi('types', {}).data?.types.some(({ name }) => name === 'wall');
  // Most of a slow request's time is spent waiting, which only `wall` shows.
  const q = hasWall && !trace && typeOf(query) === DEFAULT_QUERY ? withType(query, 'wall') : query;
  return (
    <CommitInput
      aria-label="Trace id or traceparent"
      placeholder="Paste a trace id or traceparent"
      className="trace-input mono"
      value={trace}
      onCommit={(text) => reshape({ trace: text, q })}
    />
  );
}

/** All endpoints; or the slow requests of the one that the selector names; or one trace. */
export function EndpointsView({ selection }: { selection: Selection }): ReactNode {
  const { query } = selection;
  const endpoint = requiredValue(query, ENDPOINT_TAG.name);
  const trace = useParameter('trace');
  const search = useSettled(useParameter('search'));
  if (!endpoint && !trace) {
    const actions = (
      <>
        <SearchBox parameter="search" label="Find an endpoint" />
        <TraceInput trace="" query={query} />
      </>
    );
    return (
      <Card title="Endpoints" className="fill endpoints" actions={actions}>
        <EndpointTable selection={selection} search={search} />
      </Card>
    );
  }
  const showAll = (): void =>
    changeSelection({
      q: withLabel(query, ENDPOINT_TAG.name, undefined),
      zoom: undefined,
      fn: undefined,
      failed: undefined,
    });
  return (
    <div className="page-rows">
      <div className="toolbar request-bar">
        {endpoint && <Chip label="Endpoint" value={endpoint} onRemove={showAll} />}
        <TraceInput trace={trace} query={query} />
        {trace && (
          <button type="button" onClick={() => change({ trace: undefined, zoom: undefined, fn: undefined })}>
            {endpoint ? 'Back to slow requests' : 'Back to endpoints'}
          </button>
        )}
      </div>
      {trace ? (
        <TraceView selection={selection} trace={trace} />
      ) : (
        <SlowView selection={selection}>
          <KeptRequests selection={selection} />
        </SlowView>
      )}
    </div>
  );
}
