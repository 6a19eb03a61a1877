import { Download, Pencil } from 'lucide-react';
import { type ReactNode, useMemo, useState } from 'react';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import type { Dashboard, SavedDashboard } from '../../services/query/api/dashboards-schema.ts';
import { ForAdmins, useOwnServices } from '../access/sign-in.tsx';
import { SINGLE_CLICKS } from '../components/dialog.tsx';
import { RangePicker } from '../components/range-picker.tsx';
import { Empty } from '../components/states.tsx';
import { useTitle } from '../lib/hooks.ts';
import { DEFAULT_FROM, DefaultRange, useSelection } from '../lib/use-selection.ts';
import { newRequestKey } from '../pages/control/control-api.ts';
import { DashboardEditor } from './dashboard-editor.tsx';
import { type Draft, NEW_ID, useDashboardDraft, writeDraft } from './drafts.ts';
import { PanelGrid } from './panel-grid.tsx';
import { downloadDashboard } from './saved-dashboards.ts';
import { usePickedVariables, Variables } from './variables.tsx';

function draftOf({ revision, dashboard }: Pick<SavedDashboard, 'revision' | 'dashboard'>): Draft {
  return { revision, dashboard, requestKey: newRequestKey() };
}

/** It opens with the range on screen, unless that is a fixed one. A token for some services must name one. */
function useBlankDraft(): Draft {
  const { from, to } = useSelection();
  const service = useOwnServices()?.[0];
  const dashboard: Dashboard = {
    formatVersion: 1,
    title: 'New dashboard',
    from: to === 'now' && from.startsWith('now') ? from : DEFAULT_FROM,
    to: 'now',
    variables: service ? [{ label: SERVICE_LABEL, value: service }] : [],
    panels: [],
  };
  return useState(() => draftOf({ revision: 1, dashboard }))[0];
}

function DashboardReader({ saved }: { saved: SavedDashboard }): ReactNode {
  const { id, dashboard } = saved;
  const variables = usePickedVariables(dashboard.variables);
  return (
    <>
      <div className="toolbar">
        <h1 className="clip">{dashboard.title}</h1>
        <Variables dashboard={dashboard} />
        <span className="spacer" />
        <RangePicker />
        <div className="toolbar" {...SINGLE_CLICKS}>
          <button type="button" onClick={() => downloadDashboard(dashboard)}>
            <Download /> Export
          </button>
          <ForAdmins>
            <button type="button" onClick={() => writeDraft(id, draftOf(saved))}>
              <Pencil /> Edit
            </button>
          </ForAdmins>
        </div>
      </div>
      {dashboard.panels.length === 0 && <Empty title="No panels yet">Choose Edit to add one.</Empty>}
      <PanelGrid panels={dashboard.panels} variables={variables} />
    </>
  );
}

/** Shows or edits a dashboard. With nothing `saved`, it is new, or it was deleted and only its draft is left. */
export function DashboardView({ id = NEW_ID, saved }: { id?: string; saved?: SavedDashboard }): ReactNode {
  const blank = useBlankDraft();
  const draft = useDashboardDraft(id);
  const { title, from, to } = (draft ?? saved ?? blank).dashboard;
  // The saved range never enters the URL, where it would outlast a colleague's change to it.
  const range = useMemo(() => ({ from, to }), [from, to]);
  useTitle(title);
  return (
    <DefaultRange value={range}>
      <div className="page-rows">
        {saved && !draft ? (
          <DashboardReader saved={saved} />
        ) : (
          <DashboardEditor id={id} draft={draft ?? blank} saved={saved} unchanged={(saved ?? blank).dashboard} />
        )}
      </div>
    </DefaultRange>
  );
}
