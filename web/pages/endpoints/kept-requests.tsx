import type { ReactNode } from 'react';
import type { KeptRequest } from '../../../services/query/api/endpoints-schema.ts';
import { Card } from '../../components/card.tsx';
import { Segmented } from '../../components/controls.tsx';
import { Link } from '../../components/link.tsx';
import { Empty, Loaded, WarningsOnce } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { formatDateTime, formatWeight } from '../../lib/format.ts';
import { change, useParameter } from '../../lib/location.ts';
import type { Selection } from '../../lib/use-selection.ts';

const COLUMNS: Column<KeptRequest>[] = [
  {
    title: 'Trace',
    cell: ({ traceId }) => (
      <div className="clip mono">
        <Link to="/endpoints" changes={{ trace: traceId }} className="onward" title="Open this request's stacks">
          {traceId}
        </Link>
      </div>
    ),
  },
  { title: 'Started', width: 150, isOptional: true, cell: ({ startMs }) => formatDateTime(startMs) },
  {
    title: 'Duration',
    isNumeric: true,
    cell: ({ durationNanos, isFailed }) => (
      <>
        {isFailed && <span className="badge more">failed</span>} {formatWeight(durationNanos, 'nanoseconds')}
      </>
    ),
  },
];

/** The slowest of the requests whose ids were kept. */
export function KeptRequests({ selection: { query, from, to } }: { selection: Selection }): ReactNode {
  const failed = useParameter('failed');
  const result = useApi('requests', { query, from, to, failed: !!failed || undefined });
  return (
    <Card
      title="Requests"
      note="slowest first"
      actions={
        <Segmented
          label="Which requests"
          value={failed}
          options={[
            ['', 'All'],
            ['1', 'Failed'],
          ]}
          onChange={(choice) => change({ failed: choice })}
        />
      }
    >
      <Loaded result={result}>
        {({ requests, warnings }) => (
          <>
            {requests.length > 0 ? (
              <Table columns={COLUMNS} rows={requests} keyOf={({ traceId, spanId }) => traceId + spanId} />
            ) : (
              <Empty title={`No ${failed ? 'failed ' : ''}request was kept in this range`} />
            )}
            <WarningsOnce warnings={warnings} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
