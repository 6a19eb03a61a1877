import { useState } from 'react';
import type { DashboardUpdate } from '../../services/query/api/dashboards.ts';

/** Unsaved edits, with the revision that they began from. They outlive a reload or a visit to another page. */
export function useDraftDashboard(
  id: string,
): [DashboardUpdate | undefined, (draft: DashboardUpdate | undefined) => void] {
  const key = `fleetflame.draft.${id}`;
  const [draft, setDraft] = useState<DashboardUpdate | undefined>(
    () => JSON.parse(sessionStorage.getItem(key) ?? 'null') ?? undefined,
  );
  function keep(next: DashboardUpdate | undefined): void {
    if (next) sessionStorage.setItem(key, JSON.stringify(next));
    else sessionStorage.removeItem(key);
    setDraft(next);
  }
  return [draft, keep];
}
