import { createContext, use, useMemo } from 'react';
import { splitByIdle } from '../../profile/idle-time.ts';
import { NARROWING_FIELDS, NARROWING_NAMES, type NarrowingValues } from '../../profile/narrowing-fields.ts';
import type { TimeRange } from '../../profile/time.ts';
import type { Narrowing } from '../../services/query/api/common.ts';
import { baseFollowing } from './comparisons.ts';
import { withIdle } from './idle-choice.ts';
import { type Changes, change, useParameter, useParametersAsText, without } from './location.ts';
import { isForeignTag, serviceOf, typeOf } from './query-text.ts';

export const DEFAULT_QUERY = 'cpu';
export const DEFAULT_FROM = 'now-15m';

/** The samples that a view is about, as the API takes them. */
export interface Selection extends Narrowing {
  query: string;
  from: string;
  to: string;
}

/** The range while the URL names none. A saved dashboard provides its own. */
export const DefaultRange = createContext({ from: DEFAULT_FROM, to: 'now' });

export function useSelection(): Selection {
  const usual = use(DefaultRange);
  const query = useParameter('q') || DEFAULT_QUERY;
  const chosenFrom = useParameter('from');
  const from = chosenFrom || usual.from;
  const to = useParameter('to') || (chosenFrom ? 'now' : usual.to);
  return useMemo(() => ({ query, from, to }), [query, from, to]);
}

/** The same without idle time, while the page leaves that out. */
export function useWorkingSelection(countsIdle = false): Selection {
  const whole = useSelection();
  const showsIdle = !!useParameter('idle') || countsIdle;
  const query = (!showsIdle && splitByIdle(whole.query)?.working) || whole.query;
  return useMemo(() => ({ ...whole, query }), [whole, query]);
}

/** The selection of a service's page, with its narrowing. As on the route `/code`, `own` may hold the packages. */
export function useNarrowedSelection(countsIdle = false): Selection {
  const whole = useWorkingSelection(countsIdle);
  const given = useParametersAsText(NARROWING_NAMES);
  return useMemo(() => {
    const texts = new URLSearchParams(given);
    const values: NarrowingValues = Object.fromEntries(
      NARROWING_FIELDS.map(([name, { text }]) => {
        const value = texts.get(name) ?? '';
        return [name, (text ? value : /^(true|1)$/.test(value)) || undefined];
      }),
    );
    const ownText = texts.get('own') ?? '';
    values.ownPackages ||= /^(true|false|[01]|)$/.test(ownText) ? undefined : ownText;
    return { ...whole, ...values };
  }, [whole, given]);
}

/** The parameters of a link to a selection. That of a panel or of a comparison's base is not the URL's. */
export function selectionLink(selection: Selection): Changes {
  const { query, from, to } = selection;
  const narrowing = NARROWING_NAMES.map((name) => [name, selection[name] ? String(selection[name]) : undefined]);
  return { q: withIdle(query), from, to, ...Object.fromEntries(narrowing) };
}

/** Changes the query or the range, and with them what only made sense for the old ones. */
export function changeSelection(changes: Changes): void {
  const current = Object.fromEntries(new URLSearchParams(location.search));
  const [before, after] = [current, { ...current, ...changes }].map(({ q, from, to }) => ({
    query: q || DEFAULT_QUERY,
    from: from || DEFAULT_FROM,
    to: to || 'now',
  }));
  const type = typeOf(after.query);
  const foreign = ['split', 'by'].filter((name) => isForeignTag(current[name], type));
  change({
    ...(typeOf(before.query) !== type && without(['zoom', ...(current.by === 'class' ? ['by'] : []), ...foreign])),
    ...(serviceOf(before.query) !== serviceOf(after.query) && without(['zoom', 'fn', 'pool', 'share'])),
    ...baseFollowing(current, before, after),
    ...changes,
  });
}

export function selectRange({ fromMs, toMs }: TimeRange): void {
  changeSelection({ from: String(Math.floor(fromMs)), to: String(Math.ceil(toMs)) });
}

/** Changes the narrowing or the graph's shape, which leaves its zoom without a meaning. */
export function reshape(changes: Changes): void {
  change({ ...changes, zoom: undefined, fn: undefined });
}
