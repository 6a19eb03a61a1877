import { narrowingIn } from '../../profile/narrowing-fields.ts';
import type { TimeRange } from '../../profile/time.ts';
import type { SelectionQuery } from '../../services/query/api/common.ts';

export type PageParameters = Record<string, string | number | boolean | undefined>;

/** The address of a page of the dashboard. */
export function pageLink({ url }: { url: string }, path: string, parameters: PageParameters = {}): string {
  const given = Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, String(value)] as const] : []));
  return `${url.replace(/\/+$/, '')}${path}${given.length > 0 ? `?${new URLSearchParams(Object.fromEntries(given))}` : ''}`;
}

/** Its times are absolute, so that it shows the same tomorrow. */
export function selectionLink(
  server: { url: string },
  path: string,
  selection: SelectionQuery,
  { fromMs, toMs }: TimeRange,
  more: PageParameters = {},
): string {
  const range = { from: String(fromMs), to: String(toMs) };
  return pageLink(server, path, { q: selection.query, ...range, ...narrowingIn(selection), ...more });
}
