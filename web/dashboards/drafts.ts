import { useMemo, useSyncExternalStore } from 'react';
import type { DashboardUpdate } from '../../services/query/api/dashboards-schema.ts';

/** Unsaved edits, with the revision that they began from. They outlive a reload or a visit to another page. */
export interface Draft extends DashboardUpdate {
  /** For saving it as a new dashboard, once, however often that is tried. */
  requestKey: string;
}

/** In place of the id of a dashboard that has never been saved. */
export const NEW_ID = 'new';

const PREFIX = 'fleetflame.draft.';
const listeners = new Set<() => void>();

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

const parse = (text: string | null): Draft | undefined => (text === null ? undefined : JSON.parse(text));

export function readDraft(id: string): Draft | undefined {
  return parse(sessionStorage.getItem(PREFIX + id));
}

export function writeDraft(id: string, draft: Draft | undefined): void {
  if (draft) sessionStorage.setItem(PREFIX + id, JSON.stringify(draft));
  else sessionStorage.removeItem(PREFIX + id);
  for (const listener of listeners) listener();
}

export function useDashboardDraft(id: string): Draft | undefined {
  const text = useSyncExternalStore(subscribe, () => sessionStorage.getItem(PREFIX + id));
  return useMemo(() => parse(text), [text]);
}

/** The ids of the dashboards that have a draft in this tab. */
export function draftIds(): string[] {
  return Object.keys(sessionStorage).flatMap((key) => (key.startsWith(PREFIX) ? key.slice(PREFIX.length) : []));
}
