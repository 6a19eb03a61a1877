import { useMemo } from 'react';
import { navigate as go, useLocationProperty, usePathname, useSearch } from 'wouter/use-browser-location';
import { NARROWING_NAMES } from '../../profile/narrowing-fields.ts';

/** Changes to the URL's parameters. An empty or undefined value removes one. */
export type Changes = Record<string, string | undefined>;

/** What the views of a service's page share, besides the query and the range. */
const VIEW_PARAMETERS = [...NARROWING_NAMES, 'share', 'split'];
const CARRIED_PARAMETERS = ['q', 'from', 'to', 'refresh', 'idle', ...VIEW_PARAMETERS];

export function without(names: string[]): Changes {
  return Object.fromEntries(names.map((name) => [name, undefined]));
}

/** For a link that leaves a service's page. */
export const NOT_NARROWED = without(VIEW_PARAMETERS);

export function usePath(): string {
  return usePathname();
}

export function useParameters(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}

let parsed = { search: '', all: new URLSearchParams(), carried: '' };

/** Every link and field asks after each change, so the URL is read only once. */
function parsedSearch(): typeof parsed {
  const { search } = location;
  if (search !== parsed.search) {
    const all = new URLSearchParams(search);
    const carried = String(new URLSearchParams([...all].filter(([name]) => CARRIED_PARAMETERS.includes(name))));
    parsed = { search, all, carried };
  }
  return parsed;
}

export function useParameter(name: string): string {
  return useLocationProperty(() => parsedSearch().all.get(name) ?? '');
}

/** The named parameters as a query string, which stays equal while only others change. */
export function useParametersAsText(names: string[]): string {
  return useLocationProperty(() =>
    String(new URLSearchParams(names.map((name) => [name, parsedSearch().all.get(name) ?? '']))),
  );
}

export function navigate(href: string, options?: { replace?: boolean; state?: unknown }): void {
  if (href === location.pathname + location.search) return;
  const isNewPage = new URL(href, location.href).pathname !== location.pathname;
  go(href, options);
  if (isNewPage) scrollTo(0, 0);
}

function hrefOf(path: string, parameters: Changes): string {
  const search = new URLSearchParams(
    Object.entries(parameters).filter((entry): entry is [string, string] => !!entry[1]),
  );
  return search.size > 0 ? `${path}?${search}` : path;
}

/** Changes the view on this page, as one step that Back undoes. */
export function change(changes: Changes, options?: { replace: boolean; state?: unknown }): void {
  const current = Object.fromEntries(new URLSearchParams(location.search));
  navigate(hrefOf(location.pathname, { ...current, ...changes }), options);
}

/** Sets a parameter as it is typed. Letters typed with nothing else between them are one step for Back. */
export function changeTyped(name: string, text: string, others: Changes = {}): void {
  const isSameWord = text !== '' && history.state?.typed === name;
  change({ ...others, [name]: text }, { replace: isSameWord, state: text === '' ? null : { typed: name } });
}

/** Only what links carry along, so that a zoom or a search does not draw every link again. */
export function useCarriedParameters(): URLSearchParams {
  const text = useLocationProperty(() => parsedSearch().carried);
  return useMemo(() => new URLSearchParams(text), [text]);
}

/** A link to another page, with the same selection unless `changes` say otherwise. */
export function pageHref(path: string, current: URLSearchParams, changes: Changes = {}): string {
  const kept = Object.fromEntries(CARRIED_PARAMETERS.map((name) => [name, current.get(name) ?? undefined]));
  return hrefOf(path, { ...kept, ...changes });
}
