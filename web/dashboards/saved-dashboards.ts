import type { Dashboard, SavedDashboard } from '../../services/query/api/dashboards-schema.ts';
import { ApiError, queryClient } from '../lib/api.ts';
import { newRequestKey, sendChange } from '../pages/control/control-api.ts';
import { type Draft, readDraft, writeDraft } from './drafts.ts';

export function dashboardKey(id: string): string[] {
  return ['dashboard', id];
}

async function remember(saved: SavedDashboard): Promise<SavedDashboard> {
  // A read that began before the save would bring the old revision back.
  await queryClient.cancelQueries({ queryKey: dashboardKey(saved.id) });
  queryClient.setQueryData(dashboardKey(saved.id), saved);
  void queryClient.invalidateQueries({ queryKey: ['dashboards'] });
  return saved;
}

export async function createDashboard(body: Dashboard, requestKey?: string): Promise<SavedDashboard> {
  return remember(await sendChange({ method: 'POST', route: 'dashboards', parameters: { requestKey }, body }));
}

/** Saves the draft that is kept under `id` as a new dashboard. */
export async function saveDraftAsNew(id: string, draft: Draft, title: string): Promise<SavedDashboard> {
  writeDraft(id, draft);
  try {
    const saved = await createDashboard({ ...draft.dashboard, title }, draft.requestKey);
    writeDraft(id, undefined);
    return saved;
  } catch (error) {
    // An earlier attempt has used up the key.
    if (error instanceof ApiError && error.status === 409) writeDraft(id, { ...draft, requestKey: newRequestKey() });
    throw error;
  }
}

/** What is edited while the save is under way stays a draft, of the new revision. */
export async function saveDraft(id: string, { revision, dashboard }: Draft): Promise<SavedDashboard> {
  const body = { revision, dashboard };
  const saved = await remember(await sendChange({ method: 'PUT', route: `dashboards/${id}`, body }));
  const latest = readDraft(id);
  const hasMoreEdits = latest && JSON.stringify(latest.dashboard) !== JSON.stringify(dashboard);
  writeDraft(id, hasMoreEdits ? { ...latest, revision: saved.revision } : undefined);
  return saved;
}

export function forgetDashboard(id: string): void {
  writeDraft(id, undefined);
  for (const queryKey of [['dashboards'], dashboardKey(id)]) queryClient.removeQueries({ queryKey });
}

export function downloadDashboard(dashboard: Dashboard): void {
  const link = document.createElement('a');
  link.href = `data:application/json,${encodeURIComponent(`${JSON.stringify(dashboard, null, 2)}\n`)}`;
  link.download = `${dashboard.title}.json`;
  link.click();
}
