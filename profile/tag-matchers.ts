import type { Matcher } from './selector.ts';
import { formatMatcher } from './selector-syntax.ts';
import { labelTag, storedId, type Tag, TRACE_TAG } from './tags.ts';

/** A matcher whose name is a tag's. `matches` judges a label of that name, if a series has one. */
export interface TagMatcher extends Matcher {
  tag: Tag;
  /** Takes the empty text for an entry that lacks the tag. */
  matchesTag(value: string): boolean;
  /** Set if only these ids match, so that they can be looked up. */
  ids?: string[];
  /** Set if it compares an id with text that is none. */
  isMalformed?: boolean;
}

const TRACEPARENT = /^(?:traceparent:\s*)?[\da-f]{2}-(?<trace>[\da-f]{32})-(?<span>[\da-f]{16})-[\da-f]{2}(?:-.*)?$/i;

/** An id as it is stored, from one in any letter case or from a whole W3C `traceparent`. */
export function parseId(tag: Tag, text: string): string | undefined {
  const trimmed = text.trim();
  const header = TRACEPARENT.exec(trimmed)?.groups;
  return storedId(tag, header?.[tag === TRACE_TAG ? 'trace' : 'span'] ?? trimmed);
}

/** Selects any number of ids, which are written as they are stored. */
export function idMatcher(tag: Tag, ids: string[]): TagMatcher {
  const wanted = new Set(ids);
  const written = { label: tag.name, operator: '=~', value: [...wanted].join('|') };
  const matches = (value: string): boolean => wanted.has(value);
  return { ...written, text: formatMatcher(written), matches, tag, matchesTag: matches, ids: [...wanted] };
}

function onIds(matcher: Matcher, tag: Tag): TagMatcher {
  const { operator, value, matches } = matcher;
  const isPattern = operator.endsWith('~');
  const isWanted = !operator.startsWith('!');
  const texts = isPattern ? value.replace(/^\((?:\?:)?(.*)\)$/, '$1').split('|') : [value];
  const ids = texts.flatMap((text) => parseId(tag, text) ?? []);
  if (ids.length === texts.length) {
    const listed = new Set(ids);
    const matchesTag = (id: string): boolean => listed.has(id) === isWanted;
    return { ...matcher, tag, matchesTag, ids: isWanted ? [...listed] : undefined };
  }
  const inEitherCase = (id: string): boolean =>
    isWanted ? matches(id) || matches(id.toUpperCase()) : matches(id) && matches(id.toUpperCase());
  return { ...matcher, tag, matchesTag: isPattern ? inEitherCase : matches, isMalformed: !isPattern && value !== '' };
}

/** The matchers that name a tag. */
export function tagMatchersOf(matchers: (Matcher | TagMatcher)[]): TagMatcher[] {
  return matchers.flatMap((matcher) => {
    const tag = labelTag(matcher.label);
    if (!tag) return [];
    if ('tag' in matcher) return matcher;
    return tag.idBytes ? onIds(matcher, tag) : { ...matcher, tag, matchesTag: matcher.matches };
  });
}

/** For a question about whole JVMs: a matcher that names a tag passes every series that has no such label. */
export function onLabelsAlone(matchers: Matcher[]): Matcher[] {
  return matchers.map((matcher) => {
    const matches = (value: string): boolean => value === '' || matcher.matches(value);
    // As a pattern, so that it is not taken for an equality that Postgres can judge.
    return labelTag(matcher.label) ? { ...matcher, operator: '=~', matches } : matcher;
  });
}
