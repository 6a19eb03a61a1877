import { SERVICE_LABEL } from '../../profile/labels.ts';
import { finishedMatchers, formatMatcher } from '../../profile/selector-syntax.ts';
import { AGE_TAG, THREAD_STATE_TAG } from '../../profile/tags.ts';

const ONLY_TYPE_OF_TAG = new Map<string, string>([
  [THREAD_STATE_TAG.name, 'wall'],
  [AGE_TAG.name, 'live'],
]);

export function typeOf(query: string): string {
  return query.split('{', 1)[0].trim().toLowerCase();
}

export function withType(query: string, type: string): string {
  return query.includes('{') ? type + query.slice(query.indexOf('{')) : type;
}

/** Whether this is a tag that only another type has. */
export function isForeignTag(label: string, type: string): boolean {
  return (ONLY_TYPE_OF_TAG.get(label) ?? type) !== type;
}

/** The same JVMs in another type, without the matchers that would leave it empty. */
export function carriedToType(query: string, type: string): string {
  return finishedMatchers(query)
    .filter(({ label }) => isForeignTag(label, type))
    .reduce((rest, { label }) => withLabel(rest, label, undefined), withType(query, type));
}

export function joinQuery(type: string, matchers: string[]): string {
  return matchers.length > 0 ? `${type}{${matchers.join(', ')}}` : type;
}

/** The value that a query requires of a label, if it requires just one. */
export function requiredValue(query: string, label: string): string | undefined {
  return finishedMatchers(query).find((matcher) => matcher.label === label && matcher.operator === '=')?.value;
}

export function serviceOf(query: string): string | undefined {
  return requiredValue(query, SERVICE_LABEL);
}

/** Replaces a label's matchers with one for `value` or, if that is undefined, with none. */
export function withLabel(query: string, label: string, value: string | undefined): string {
  const others = finishedMatchers(query).flatMap((matcher) => (matcher.label === label ? [] : [matcher.text]));
  return joinQuery(
    typeOf(query),
    value === undefined ? others : [...others, formatMatcher({ label, operator: '=', value })],
  );
}

/** Adds a matcher for each label, and keeps all that the query has. */
export function narrowed(query: string, labels: [label: string, value: string][], operator: '=' | '!=' = '='): string {
  if (labels.length === 0) return query;
  const added = labels.map(([label, value]) => formatMatcher({ label, operator, value }));
  // What cannot be parsed is kept too: dropping it would answer another question, and not report the mistake.
  const written = query.slice(query.indexOf('{') + 1).trim();
  return query.includes('{')
    ? `${typeOf(query)}{${added.join(', ')}${written === '}' ? '' : ', '}${written}`
    : joinQuery(query.trim(), added);
}

/** An RE2 pattern that matches `text` literally. */
export function escapePattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
