import type { ReactNode } from 'react';
import { formatChange, formatInterval } from '../../../profile/compare/wording.ts';
import { ENDPOINT_TAG } from '../../../profile/tags.ts';
import type { DiffEndpoint } from '../../../services/query/api/diff-schema.ts';
import { Card } from '../../components/card.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { formatCount, formatWeight } from '../../lib/format.ts';
import { withLabel } from '../../lib/query-text.ts';
import { changeSelection } from '../../lib/use-selection.ts';
import { VerdictBadge } from './change-table.tsx';

interface EndpointChangesProps {
  endpoints: DiffEndpoint[];
  unit: string;
  query: string;
}

/** What one request of each endpoint costs on both sides. */
export function EndpointChanges({ endpoints, unit, query }: EndpointChangesProps): ReactNode {
  const each = (weight?: number): string => (weight === undefined ? '–' : formatWeight(weight, unit));
  const columns: Column<DiffEndpoint>[] = [
    {
      title: 'Endpoint',
      cell: ({ name }) => (
        <button
          type="button"
          className="plain whole-name"
          title="Compare only this endpoint"
          onClick={() => changeSelection({ q: withLabel(query, ENDPOINT_TAG.name, name), zoom: undefined })}
        >
          {name}
        </button>
      ),
    },
    { title: 'Verdict', width: 84, cell: ({ verdict }) => <VerdictBadge verdict={verdict} /> },
    {
      title: 'Requests',
      hint: 'In the base, and in the query',
      isNumeric: true,
      isOptional: true,
      cell: (row) => `${formatCount(row.baseRequests)} → ${formatCount(row.requests)}`,
    },
    {
      title: 'Each',
      hint: 'The cost of one request in the base, and in the query',
      isNumeric: true,
      isOptional: true,
      cell: (row) => `${each(row.basePerRequest)} → ${each(row.perRequest)}`,
    },
    {
      title: 'Change',
      hint: 'Of the cost of one request',
      isNumeric: true,
      cell: (row) =>
        row.growth === undefined ? (
          '–'
        ) : (
          <span title={`95% interval: ${formatInterval(row)}`}>{formatChange(row.growth)}</span>
        ),
    },
  ];
  return (
    <Card title="Endpoints" note="for each request, findings first" className="culprits endpoint-changes">
      <Table columns={columns} rows={endpoints} keyOf={({ name }) => name} isLazy />
    </Card>
  );
}
