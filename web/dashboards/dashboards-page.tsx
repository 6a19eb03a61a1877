import { useMutation, useQuery } from '@tanstack/react-query';
import { Plus, Upload } from 'lucide-react';
import { type ReactNode, useRef } from 'react';
import { useParams } from 'wouter';
import { messageOf } from '../../profile/errors.ts';
import type { Dashboard, DashboardList, SavedDashboard } from '../../services/query/api/dashboards-schema.ts';
import { ForAdmins } from '../access/sign-in.tsx';
import { Card } from '../components/card.tsx';
import { Link } from '../components/link.tsx';
import { Empty, Loaded, Warning } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { ApiError, apiUrl, request, useApi } from '../lib/api.ts';
import { formatAge } from '../lib/format.ts';
import { useTitle } from '../lib/hooks.ts';
import { navigate } from '../lib/location.ts';
import { DashboardView } from './dashboard-view.tsx';
import { draftIds, NEW_ID, readDraft, useDashboardDraft } from './drafts.ts';
import { createDashboard, dashboardKey } from './saved-dashboards.ts';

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

/** The only way back to a draft whose dashboard someone has deleted. */
function Drafts(): ReactNode {
  return draftIds().map((id) => (
    <Warning key={id}>
      You have not saved your changes to{' '}
      <Link to={`/dashboards/${id}`} changes={WITHOUT_SELECTION} className="see-also">
        {readDraft(id)?.dashboard.title || 'a dashboard with no title'}
      </Link>
      .
    </Warning>
  ));
}

function DashboardIndex(): ReactNode {
  useTitle('Dashboards');
  const picker = useRef<HTMLInputElement>(null);
  const importing = useMutation({ mutationFn: importFile });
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
              if (target.files?.[0])
                importing.mutate(target.files[0], { onSuccess: ({ id }) => navigate(`/dashboards/${id}`) });
              target.value = '';
            }}
          />
          <button type="button" disabled={importing.isPending} onClick={() => picker.current?.click()}>
            <Upload /> Import
          </button>
          <Link to="/dashboards/new" changes={{ q: undefined }} className="button primary">
            <Plus /> New dashboard
          </Link>
        </ForAdmins>
      }
    >
      {importing.error && <Warning>{importing.error.message}</Warning>}
      <Drafts />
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

/** Null if it is gone. As an error, that would be forgotten during each refresh, and the editor with it. */
function findDashboard(id: string): Promise<SavedDashboard | null> {
  return request<SavedDashboard>(apiUrl(`dashboards/${id}`)).catch((error) =>
    error instanceof ApiError && error.status === 404 ? null : Promise.reject(error),
  );
}

function StoredDashboard({ id }: { id: string }): ReactNode {
  const result = useQuery({ queryKey: dashboardKey(id), queryFn: () => findDashboard(id) });
  const hasDraft = useDashboardDraft(id) !== undefined;
  return (
    <Loaded result={result}>
      {(saved) =>
        saved || hasDraft ? (
          <DashboardView id={id} saved={saved ?? undefined} />
        ) : (
          <Empty title="There is no such dashboard">It may have been deleted.</Empty>
        )
      }
    </Loaded>
  );
}

export function DashboardsPage(): ReactNode {
  const { id } = useParams();
  if (!id) return <DashboardIndex />;
  return id === NEW_ID ? <DashboardView /> : <StoredDashboard key={id} id={id} />;
}
