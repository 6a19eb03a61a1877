import type { ReactNode } from 'react';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { isCounted } from '../../../profile/profile-types.ts';
import type { SightingsAnswer } from '../../../services/query/api/code-schema.ts';
import { Card } from '../../components/card.tsx';
import { FunctionName } from '../../components/cells.tsx';
import { SearchBox } from '../../components/controls.tsx';
import { Link } from '../../components/link.tsx';
import { Empty, Loaded, Trust } from '../../components/states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { useApi } from '../../lib/api.ts';
import { formatCount, formatShare, plural } from '../../lib/format.ts';
import { useSettled } from '../../lib/hooks.ts';
import { useParameter } from '../../lib/location.ts';
import { typeOf, withLabel } from '../../lib/query-text.ts';
import { type Selection, useSelection } from '../../lib/use-selection.ts';

type Service = SightingsAnswer['services'][number];

function SightingTable({ answer }: { answer: SightingsAnswer }): ReactNode {
  const { query } = useSelection();
  const columns: Column<Service>[] = [
    {
      title: 'Service',
      width: 120,
      cell: ({ name }) => <span className="strong whole-name">{name}</span>,
    },
    {
      title: 'Costliest match',
      cell: ({ name, functions: [first] }) => (
        <Link to="/function" changes={{ name: first.name, q: withLabel(query, SERVICE_LABEL, name) }}>
          <FunctionName name={first.name} kind="unknown" />
        </Link>
      ),
    },
    {
      title: 'Total',
      isNumeric: true,
      hint: "That function's share of the service, with all that it calls",
      cell: (row) => formatShare(row.functions[0].total, row.selectionTotal),
    },
    {
      title: 'Matches',
      isOptional: true,
      isNumeric: true,
      hint: 'Functions that match',
      cell: (row) => formatCount(row.functionCount),
    },
  ];
  if (answer.services.length === 0)
    return <Empty title="Not seen in any sample">Widen the range, or search for a shorter part of the name.</Empty>;
  return <Table columns={columns} rows={answer.services} keyOf={({ name }) => name} />;
}

export function Sightings({ selection }: { selection: Selection }): ReactNode {
  const name = useSettled(useParameter('seen').trim());
  const result = useApi('code/sightings', { ...selection, name, limit: 1 }, { enabled: name !== '' });
  return (
    <Card title="Who runs it" actions={<SearchBox parameter="seen" label="Class or method" />}>
      <p className="caveat">
        {isCounted(typeOf(selection.query))
          ? 'Only probed methods are counted: code with no probe in it is never listed.'
          : 'Sampling proves presence, not absence: code that runs rarely or briefly may never be sampled.'}
      </p>
      {name === '' ? (
        <Empty title="Search for a package, class or method">
          <p>
            Such as <code>ObjectInputStream</code> or <code>log4j</code>, or a line of a stack trace, to list the
            services that were seen running it.
          </p>
        </Empty>
      ) : (
        <Loaded result={result}>
          {(answer) => (
            <>
              <SightingTable answer={answer} />
              <Trust basis={answer}>
                <span>
                  Seen in {formatCount(answer.services.length)} of {plural(answer.servicesSearched, 'service')}
                </span>
              </Trust>
            </>
          )}
        </Loaded>
      )}
    </Card>
  );
}
