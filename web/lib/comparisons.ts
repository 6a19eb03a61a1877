import { ENVIRONMENT_LABEL, SERVICE_LABEL, VERSION_LABEL } from '../../profile/labels.ts';
import { finishedMatchers, formatMatcher } from '../../profile/selector-syntax.ts';
import { HOUR_MS } from '../../profile/time.ts';
import type { TimelineAnswer } from '../../services/query/api/timeline.ts';
import type { Changes } from './location.ts';
import { resolveRange, type Selection } from './selection.ts';
import { joinQuery, typeOf, withLabel } from './selector.ts';

export type Release = TimelineAnswer['releases'][number];

const EPOCH = new Date(0).toISOString();

/** Each way to compare starts from this, so that nothing is left of the last. */
const NO_BASE: Changes = Object.fromEntries(
  ['base', 'baseFrom', 'baseTo', 'requests', 'baseRequests', 'zoom', 'fn'].map((name) => [name, undefined]),
);

/** The base in full: what is left empty is the query's, but an end alone keeps the query's length, as in the API. */
export function completeBase(selection: Selection, { query, from, to }: Partial<Selection>): Selection {
  const base = { query: query || selection.query, from: from || selection.from, to: to || selection.to };
  if (from || !to) return base;
  const [range, untilEnd] = [resolveRange(selection.from, selection.to), resolveRange(EPOCH, to)];
  if (!range || !untilEnd) return base;
  return { ...base, from: new Date(Math.max(0, untilEnd.toMs - (range.toMs - range.fromMs))).toISOString() };
}

/** The first hour of a release, against its predecessor from an hour earlier until then. */
export function againstPrevious(type: string, { service, env, version, previous, atMs }: Release): Changes {
  const query = withLabel(withLabel(type, SERVICE_LABEL, service), ENVIRONMENT_LABEL, env);
  const to = atMs + HOUR_MS < Date.now() ? String(atMs + HOUR_MS) : 'now';
  return {
    ...NO_BASE,
    ...{ q: withLabel(query, VERSION_LABEL, version), from: String(atMs), to },
    ...{ base: withLabel(query, VERSION_LABEL, previous), baseFrom: String(atMs - HOUR_MS), baseTo: to },
  };
}

/** The JVMs with one value of a label, against those with any other. */
export function againstTheRest(query: string, label: string, value: string): Changes {
  const others = finishedMatchers(withLabel(query, label, undefined)).map(({ text }) => text);
  const base = joinQuery(typeOf(query), [...others, formatMatcher({ label, operator: '!=', value })]);
  return { ...NO_BASE, q: withLabel(query, label, value), base };
}

/** The same selection, earlier by `shiftMs`, or by its own length. A range that follows the clock goes on doing so. */
export function againstEarlier({ from, to }: Selection, shiftMs?: number): Changes {
  const range = resolveRange(from, to);
  if (!range) return NO_BASE;
  const seconds = Math.round((shiftMs ?? range.toMs - range.fromMs) / 1000);
  const shift =
    seconds % 86_400 === 0 ? `${seconds / 86_400}d` : seconds % 60 === 0 ? `${seconds / 60}m` : `${seconds}s`;
  const shifted = (text: string, timeMs: number): string =>
    /^now(-|$)/.test(text) ? `now-${shift}${text.slice('now-'.length)}` : String(timeMs - seconds * 1000);
  return { ...NO_BASE, baseFrom: shifted(from, range.fromMs), baseTo: shifted(to, range.toMs) };
}
