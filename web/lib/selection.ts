import { useMemo } from 'react';
import { parseRange, type TimeRange } from '../../profile/time.ts';
import { change, useParameter } from './location.ts';

export const DEFAULT_QUERY = 'cpu';
export const DEFAULT_FROM = 'now-15m';

/** The samples that a view is about, as the API takes them. */
export interface Selection {
  query: string;
  from: string;
  to: string;
  pool?: string;
  focus?: string;
  hide?: string;
  own?: boolean;
}

export function useSelection(): Selection {
  const query = useParameter('q') || DEFAULT_QUERY;
  const from = useParameter('from') || DEFAULT_FROM;
  const to = useParameter('to') || 'now';
  return useMemo(() => ({ query, from, to }), [query, from, to]);
}

/** The selection of a service's page, with its narrowing. */
export function useNarrowedSelection(): Selection {
  const whole = useSelection();
  const pool = useParameter('pool') || undefined;
  const focus = useParameter('focus') || undefined;
  const hide = useParameter('hide') || undefined;
  return useMemo(() => ({ ...whole, pool, focus, hide }), [whole, pool, focus, hide]);
}

/** Undefined if the range is not valid; the server then says why. */
export function resolveRange(from: string, to: string): TimeRange | undefined {
  try {
    return parseRange(from, to, Date.now());
  } catch {
    return undefined;
  }
}

export function selectRange({ fromMs, toMs }: TimeRange): void {
  change({ from: String(Math.floor(fromMs)), to: String(Math.ceil(toMs)) });
}
