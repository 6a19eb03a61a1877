import { useMutation } from '@tanstack/react-query';
import { Download, Pencil, Plus, Trash2 } from 'lucide-react';
import { type ReactNode, useLayoutEffect, useState } from 'react';
import { printable } from '../../profile/printable.ts';
import type { Dashboard, Panel, SavedDashboard } from '../../services/query/api/dashboards.ts';
import { ForAdmins } from '../access/sign-in.tsx';
import { IconButton } from '../components/controls.tsx';
import { Empty, Warning } from '../components/states.tsx';
import { ApiError, refreshAll } from '../lib/api.ts';
import { useTitle } from '../lib/hooks.ts';
import { change, navigate, useParameter } from '../lib/location.ts';
import { DEFAULT_FROM, useSelection } from '../lib/selection.ts';
import { newPanel, withPanel } from './layout.ts';
import { PanelEditor } from './panel-editor.tsx';
import { PanelGrid } from './panel-grid.tsx';
import { createDashboard, deleteDashboard, downloadDashboard, openDashboard, updateDashboard } from './storage.ts';
import { useDraftDashboard } from './use-draft-dashboard.ts';
import { usePickedVariables, Variables } from './variables.tsx';

const BLANK: Dashboard = {
  formatVersion: 1,
  title: 'New dashboard',
  from: DEFAULT_FROM,
  to: 'now',
  variables: [],
  panels: [],
};

/** Shows and edits a dashboard; with nothing `saved`, a new one. */
export function DashboardView({ saved }: { saved: SavedDashboard | undefined }): ReactNode {
  const [draft, setDraft] = useDraftDashboard(saved?.id ?? 'new');
  const dashboard = draft?.dashboard ?? saved?.dashboard ?? BLANK;
  const revision = draft?.revision ?? saved?.revision ?? 1;
  const isEditing = !!draft || !saved;
  const [openPanel, setOpenPanel] = useState<Panel>();
  const { from, to } = useSelection();
  const hasRange = useParameter('from') !== '';
  const variables = usePickedVariables(dashboard.variables);
  const edit = (changes: Partial<Dashboard>): void => setDraft({ revision, dashboard: { ...dashboard, ...changes } });
  useTitle(dashboard.title);

  useLayoutEffect(() => {
    if (!hasRange)
      change({ from: dashboard.from, to: dashboard.to === 'now' ? undefined : dashboard.to }, { replace: true });
  }, [hasRange, dashboard.from, dashboard.to]);

  const saving = useMutation({
    mutationFn: (isCopy: boolean) => {
      const current = { ...dashboard, from, to, variables };
      return saved && !isCopy ? updateDashboard(saved.id, { revision, dashboard: current }) : createDashboard(current);
    },
    onSuccess: (stored) => {
      setDraft(undefined);
      if (stored.id !== saved?.id) openDashboard(stored);
    },
  });
  const deleting = useMutation({ mutationFn: deleteDashboard });
  const error = saving.error ?? deleting.error;

  function discard(): void {
    setDraft(undefined);
    saving.reset();
    if (saved) refreshAll();
    else navigate('/dashboards');
  }

  function remove(id: string): void {
    if (confirm(`Delete "${printable(dashboard.title)}" for everyone?`))
      deleting.mutate(id, { onSuccess: () => setDraft(undefined) });
  }

  return (
    <div className="page-rows">
      <div className="toolbar">
        {isEditing ? (
          <input
            aria-label="Dashboard title"
            className="title-input"
            maxLength={200}
            value={dashboard.title}
            onChange={(event) => edit({ title: event.target.value })}
          />
        ) : (
          <h1 className="clip">{dashboard.title}</h1>
        )}
        <Variables dashboard={dashboard} onEdit={isEditing ? (next) => edit({ variables: next }) : undefined} />
        <span className="spacer" />
        {isEditing ? (
          <>
            <button type="button" onClick={() => setOpenPanel(newPanel(dashboard.panels))}>
              <Plus /> Add panel
            </button>
            {saved && <IconButton icon={Trash2} label="Delete the dashboard" onClick={() => remove(saved.id)} />}
            <button type="button" onClick={discard}>
              Discard
            </button>
            <button
              type="button"
              className="primary"
              title="It will open with this range and these values"
              disabled={saving.isPending}
              onClick={() => saving.mutate(false)}
            >
              Save
            </button>
          </>
        ) : (
          <>
            <button type="button" onClick={() => downloadDashboard(dashboard)}>
              <Download /> Export
            </button>
            <ForAdmins>
              <button type="button" onClick={() => edit({})}>
                <Pencil /> Edit
              </button>
            </ForAdmins>
          </>
        )}
      </div>
      {error && (
        <Warning>
          {error.message}{' '}
          {saving.error instanceof ApiError && [404, 409].includes(saving.error.status) && (
            <button type="button" className="small" onClick={() => saving.mutate(true)}>
              Save as a copy
            </button>
          )}
        </Warning>
      )}
      {dashboard.panels.length === 0 && (
        <Empty title="No panels yet">
          {isEditing
            ? 'Choose Add panel for a timeline, a flame graph, a table or a figure.'
            : 'Choose Edit to add one.'}
        </Empty>
      )}
      {hasRange && (
        <PanelGrid
          panels={dashboard.panels}
          variables={variables}
          editing={isEditing ? { onChange: (panels) => edit({ panels }), onOpen: setOpenPanel } : undefined}
        />
      )}
      {openPanel && (
        <PanelEditor
          panel={openPanel}
          onClose={() => setOpenPanel(undefined)}
          onApply={(panel) => {
            edit({ panels: withPanel(dashboard.panels, panel) });
            setOpenPanel(undefined);
          }}
        />
      )}
    </div>
  );
}
