import { useMemo, useSyncExternalStore } from 'react';

/** Changes to the URL's parameters. An empty or undefined value removes one. */
export type Changes = Record<string, string | undefined>;

/** What a view keeps when it moves to another page. */
const CARRIED_PARAMETERS = ['q', 'from', 'to', 'refresh'];

function subscribe(listener: () => void): () => void {
  addEventListener('popstate', listener);
  return () => removeEventListener('popstate', listener);
}

export function usePath(): string {
  return useSyncExternalStore(subscribe, () => location.pathname);
}

export function useParameters(): URLSearchParams {
  const search = useSyncExternalStore(subscribe, () => location.search);
  return useMemo(() => new URLSearchParams(search), [search]);
}

export function useParameter(name: string): string {
  return useSyncExternalStore(subscribe, () => new URLSearchParams(location.search).get(name) ?? '');
}

export function navigate(href: string, { replace = false } = {}): void {
  if (href === location.pathname + location.search) return;
  const isNewPage = new URL(href, location.href).pathname !== location.pathname;
  history[replace ? 'replaceState' : 'pushState'](null, '', href);
  dispatchEvent(new PopStateEvent('popstate'));
  if (isNewPage) scrollTo(0, 0);
}

function hrefOf(path: string, parameters: Changes): string {
  const search = new URLSearchParams(
    Object.entries(parameters).filter((entry): entry is [string, string] => !!entry[1]),
  );
  return search.size > 0 ? `${path}?${search}` : path;
}

/** Changes the view on this page, as one step that Back undoes. */
export function change(changes: Changes, options?: { replace: boolean }): void {
  const current = Object.fromEntries(new URLSearchParams(location.search));
  navigate(hrefOf(location.pathname, { ...current, ...changes }), options);
}

let carried = { search: '', text: '' };

function carriedText(): string {
  const { search } = location;
  if (search !== carried.search) {
    const kept = [...new URLSearchParams(search)].filter(([name]) => CARRIED_PARAMETERS.includes(name));
    carried = { search, text: String(new URLSearchParams(kept)) };
  }
  return carried.text;
}

/** Only what links carry along, so that a zoom or a search does not draw every link again. */
export function useCarriedParameters(): URLSearchParams {
  const text = useSyncExternalStore(subscribe, carriedText);
  return useMemo(() => new URLSearchParams(text), [text]);
}

/** A link to another page, with the same selection unless `changes` say otherwise. */
export function pageHref(path: string, current: URLSearchParams, changes: Changes = {}): string {
  const kept = Object.fromEntries(CARRIED_PARAMETERS.map((name) => [name, current.get(name) ?? undefined]));
  return hrefOf(path, { ...kept, ...changes });
}

/** Sets a parameter as it is typed: a whole word is one step for Back, not one a letter. */
export function changeTyped(name: string, text: string): void {
  change({ [name]: text }, { replace: text !== '' && new URLSearchParams(location.search).has(name) });
}
