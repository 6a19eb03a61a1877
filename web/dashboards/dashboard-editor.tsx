import { useMutation } from '@tanstack/react-query';
import { Plus, Trash2, Undo2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { SERVICE_LABEL } from '../../profile/labels.ts';
import type { Dashboard, Panel, SavedDashboard } from '../../services/query/api/dashboards-schema.ts';
import { IconButton } from '../components/controls.tsx';
import { ConfirmDialog, SINGLE_CLICKS } from '../components/dialog.tsx';
import { RangePicker } from '../components/range-picker.tsx';
import { Empty, Warning } from '../components/states.tsx';
import { ApiError, refreshAll } from '../lib/api.ts';
import { navigate } from '../lib/location.ts';
import { shownTime } from '../lib/typed-values.ts';
import { useSelection } from '../lib/use-selection.ts';
import { useChange } from '../pages/control/control-api.ts';
import { type Draft, NEW_ID, writeDraft } from './drafts.ts';
import { newPanel, withPanel } from './layout.ts';
import { PanelEditor } from './panel-editor.tsx';
import { PanelGrid } from './panel-grid.tsx';
import { forgetDashboard, saveDraft, saveDraftAsNew } from './saved-dashboards.ts';
import { usePickedVariables, Variables } from './variables.tsx';

const MAX_TITLE_LENGTH = 200;
const COPY_SUFFIX = ' (copy)';

const isSame = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

type Edit = (changes: Partial<Dashboard>) => void;

/** The range and the values on screen are only a view, until they are chosen here as everyone's. */
function OpensWith({ dashboard, onEdit }: { dashboard: Dashboard; onEdit: Edit }): ReactNode {
  const { from, to } = useSelection();
  const variables = usePickedVariables(dashboard.variables);
  const values = dashboard.variables.map(({ label, value }) => `, ${label}: ${value || 'All'}`).join('');
  const serviceIn = (list: Dashboard['variables']) => list.find(({ label }) => label === SERVICE_LABEL)?.value;
  const savedService = serviceIn(dashboard.variables);
  return (
    <div className="toolbar" {...SINGLE_CLICKS}>
      <span className="note">
        Opens with {shownTime(dashboard.from)} to {shownTime(dashboard.to)}
        {values}
      </span>
      {(from !== dashboard.from || to !== dashboard.to) && (
        <button type="button" className="small" onClick={() => onEdit({ from, to })}>
          {to.startsWith('now') ? 'Open with the range on screen' : 'Always open with this fixed range'}
        </button>
      )}
      {!isSame(
        variables,
        dashboard.variables.map(({ label, value }) => ({ label, value })),
      ) && (
        <button type="button" className="small" onClick={() => onEdit({ variables })}>
          Open with the values on screen
        </button>
      )}
      {savedService && savedService !== serviceIn(variables) && (
        <span className="note">Those values would hide it from tokens that are only for {savedService}.</span>
      )}
    </div>
  );
}

function DeleteDialog({ id, draft, onClose }: { id: string; draft: Draft; onClose(): void }): ReactNode {
  const deleting = useChange(() => {
    navigate('/dashboards', { replace: true });
    forgetDashboard(id);
  });
  const remove = (): void =>
    deleting.send({ method: 'DELETE', route: `dashboards/${id}`, parameters: { revision: draft.revision } });
  return (
    <ConfirmDialog title="Delete the dashboard?" submit="Delete" request={deleting} onSubmit={remove} onClose={onClose}>
      <p>“{draft.dashboard.title}” is deleted for everyone, and cannot be brought back.</p>
    </ConfirmDialog>
  );
}

interface DashboardEditorProps {
  id: string;
  draft: Draft;
  saved?: SavedDashboard;
  /** What the draft is if there is nothing in it to lose. */
  unchanged: Dashboard;
}

export function DashboardEditor({ id, draft, saved, unchanged }: DashboardEditorProps): ReactNode {
  const { dashboard } = draft;
  const variables = usePickedVariables(dashboard.variables);
  const [openPanel, setOpenPanel] = useState<Panel>();
  const [question, setQuestion] = useState<'discard' | 'delete'>();
  const [undoable, setUndoable] = useState<Dashboard[]>([]);
  const write = (next: Dashboard): void => writeDraft(id, { ...draft, dashboard: next });
  const edit: Edit = (changes) => {
    setUndoable([...undoable, dashboard]);
    write({ ...dashboard, ...changes });
  };

  const saving = useMutation({
    mutationFn: (asNew: boolean) => {
      if (!asNew) return saveDraft(id, draft);
      const { title } = dashboard;
      const copyTitle = title.slice(0, MAX_TITLE_LENGTH - COPY_SUFFIX.length) + COPY_SUFFIX;
      return saveDraftAsNew(id, draft, title === saved?.dashboard.title ? copyTitle : title);
    },
    onError: refreshAll,
  });
  function save(asNew: boolean): void {
    const path = location.pathname;
    // Its own promise, since the editor may be gone as soon as its draft is.
    saving.mutateAsync(asNew).then(
      (stored) => {
        if (asNew && location.pathname === path)
          navigate(`/dashboards/${stored.id}${location.search}`, { replace: !saved });
      },
      () => {},
    );
  }

  function discard(): void {
    if (!saved) navigate('/dashboards', { replace: true });
    writeDraft(id, undefined);
    refreshAll();
  }

  function undo(): void {
    write({ ...undoable[undoable.length - 1], title: dashboard.title });
    setUndoable(undoable.slice(0, -1));
  }

  const { isPending, error } = saving;
  const isBehind = saved && saved.revision > draft.revision;
  const isRefused = error instanceof ApiError && [403, 404, 409].includes(error.status);
  const isGone = !saved && id !== NEW_ID;
  return (
    // A new dashboard moves to its own address once it is saved, so it takes no edits meanwhile.
    <fieldset className="page-rows" disabled={isPending && saving.variables}>
      <div className="toolbar">
        <input
          aria-label="Dashboard title"
          className="title-input"
          maxLength={MAX_TITLE_LENGTH}
          value={dashboard.title}
          onChange={(event) => write({ ...dashboard, title: event.target.value })}
        />
        <Variables dashboard={dashboard} onEdit={(next) => edit({ variables: next })} />
        <span className="spacer" />
        <IconButton icon={Undo2} label="Undo" disabled={undoable.length === 0} onClick={undo} />
        <div className="toolbar" {...SINGLE_CLICKS}>
          <button type="button" disabled={isPending} onClick={() => setOpenPanel(newPanel(dashboard.panels))}>
            <Plus /> Add panel
          </button>
          {saved && (
            <IconButton
              icon={Trash2}
              label="Delete the dashboard"
              disabled={isPending}
              onClick={() => setQuestion('delete')}
            />
          )}
          <button
            type="button"
            disabled={isPending}
            onClick={() => (isSame(dashboard, unchanged) ? discard() : setQuestion('discard'))}
          >
            Discard
          </button>
          <button type="button" className="primary" disabled={isPending} onClick={() => save(!saved)}>
            {isPending ? 'Saving…' : 'Save'}
          </button>
        </div>
      </div>
      <div className="toolbar">
        <OpensWith dashboard={dashboard} onEdit={edit} />
        <span className="spacer" />
        <RangePicker />
      </div>
      {isGone && <Warning>This dashboard has been deleted. Save keeps your draft as a new one.</Warning>}
      {(error || isBehind) && !isPending && (
        <Warning>
          {error?.message ?? 'Someone else has saved this dashboard since you began. Discard shows you theirs.'}{' '}
          {(isBehind || isRefused) && (
            <button type="button" className="small" onClick={() => save(true)}>
              Save as a copy
            </button>
          )}
        </Warning>
      )}
      {dashboard.panels.length === 0 && (
        <Empty title="No panels yet">Choose Add panel for a timeline, a flame graph, a table or a figure.</Empty>
      )}
      <PanelGrid
        panels={dashboard.panels}
        variables={variables}
        editing={{ isSaving: isPending, onChange: (panels) => edit({ panels }), onOpen: setOpenPanel }}
      />
      {openPanel && (
        <PanelEditor
          panel={openPanel}
          variables={variables}
          onClose={() => setOpenPanel(undefined)}
          onApply={(panel) => {
            edit({ panels: withPanel(dashboard.panels, panel) });
            setOpenPanel(undefined);
          }}
        />
      )}
      {question === 'delete' && <DeleteDialog id={id} draft={draft} onClose={() => setQuestion(undefined)} />}
      {question === 'discard' && (
        <ConfirmDialog
          title="Discard your changes?"
          submit="Discard"
          onSubmit={discard}
          onClose={() => setQuestion(undefined)}
        >
          <p>They have not been saved, and cannot be brought back.</p>
        </ConfirmDialog>
      )}
    </fieldset>
  );
}
