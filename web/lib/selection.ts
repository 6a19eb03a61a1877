import { parseRange, type TimeRange } from '../../profile/time.ts';
import { change, useParameter } from './location.ts';

export const DEFAULT_QUERY = 'cpu';
export const DEFAULT_FROM = 'now-15m';

/** The samples that a view is about, as the API takes them. */
export interface Selection {
  query: string;
  from: string;
  to: string;
}

export function useSelection(): Selection {
  return {
    query: useParameter('q') || DEFAULT_QUERY,
    from: useParameter('from') || DEFAULT_FROM,
    to: useParameter('to') || 'now',
  };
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
