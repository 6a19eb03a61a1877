import { useMutation, useQuery } from '@tanstack/react-query';
import { Plus, Upload } from 'lucide-react';
import { type ReactNode, useRef } from 'react';
import { messageOf } from '../../profile/errors.ts';
import type { Dashboard, DashboardList, SavedDashboard } from '../../services/query/api/dashboards.ts';
import { ForAdmins } from '../access/sign-in.tsx';
import { Card } from '../components/card.tsx';
import { Link } from '../components/link.tsx';
import { Empty, Loaded, Warning } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { apiUrl, request, useApi } from '../lib/api.ts';
import { formatAge } from '../lib/format.ts';
import { useTitle } from '../lib/hooks.ts';
import { usePath } from '../lib/location.ts';
import { DashboardView } from './dashboard-view.tsx';
import { createDashboard, dashboardKey, openDashboard } from './storage.ts';

type Entry = DashboardList['dashboards'][number];

const WITHOUT_SELECTION = { q: undefined, from: undefined, to: undefined };
const COLUMNS: Column<Entry>[] = [
  {
    title: 'Title',
    cell: ({ id, title }) => (
      <Link to={`/dashboards/${id}`} changes={WITHOUT_SELECTION} className="strong">
        {title}
      </Link>
    ),
  },
  { title: 'Panels', width: 90, isNumeric: true, cell: ({ panelCount }) => panelCount },
  { title: 'Saved', width: 130, isNumeric: true, cell: ({ updatedMs }) => formatAge(updatedMs) },
];

async function textOf(file: File): Promise<string> {
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Error('It is not UTF-8 text. Save it as UTF-8.');
  }
}

async function importFile(file: File): Promise<SavedDashboard> {
  try {
    return await createDashboard(JSON.parse(await textOf(file)) as Dashboard);
  } catch (error) {
    const cause = error instanceof SyntaxError ? 'It is not JSON. Choose a file that Export saved.' : messageOf(error);
    throw new Error(`${file.name} was not imported. ${cause}`);
  }
}

function DashboardIndex(): ReactNode {
  useTitle('Dashboards');
  const picker = useRef<HTMLInputElement>(null);
  const importing = useMutation({ mutationFn: importFile, onSuccess: openDashboard });
  return (
    <Card
      title="Dashboards"
      className="roomy narrow"
      actions={
        <ForAdmins>
          <input
            ref={picker}
            hidden
            type="file"
            accept=".json,application/json"
            onChange={({ target }) => {
              if (target.files?.[0]) importing.mutate(target.files[0]);
              target.value = '';
            }}
          />
          <button type="button" onClick={() => picker.current?.click()}>
            <Upload /> Import
          </button>
          <Link to="/dashboards/new" changes={{ q: undefined }} className="button primary">
            <Plus /> New dashboard
          </Link>
        </ForAdmins>
      }
    >
      {importing.error && <Warning>{importing.error.message}</Warning>}
      <Loaded result={useApi('dashboards', {})}>
        {({ dashboards }) =>
          dashboards.length > 0 ? (
            <Table columns={COLUMNS} rows={dashboards} keyOf={({ id }) => id} />
          ) : (
            <Empty title="No dashboards">Make a new one, or import one.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function StoredDashboard({ id }: { id: string }): ReactNode {
  const result = useQuery({
    queryKey: dashboardKey(id),
    queryFn: () => request<SavedDashboard>(apiUrl(`dashboards/${id}`)),
  });
  return <Loaded result={result}>{(saved) => <DashboardView saved={saved} />}</Loaded>;
}

export function DashboardsPage(): ReactNode {
  const id = usePath().split('/')[2];
  if (!id) return <DashboardIndex />;
  return id === 'new' ? <DashboardView saved={undefined} /> : <StoredDashboard key={id} id={id} />;
}
