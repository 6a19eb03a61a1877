import { ENVIRONMENT_LABEL, SERVICE_LABEL, VERSION_LABEL } from '../../profile/labels.ts';
import { finishedMatchers, formatMatcher } from '../../profile/selector-syntax.ts';
import { DAY_MS, durationMsOrNaN, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../profile/time.ts';
import type { TimelineAnswer } from '../../services/query/api/timeline-schema.ts';
import { apiTime, resolveRange, serverNowMs } from './clock.ts';
import { durationOf } from './format.ts';
import type { Changes } from './location.ts';
import { joinQuery, serviceOf, typeOf, withLabel, withType } from './query-text.ts';

export type Release = TimelineAnswer['releases'][number];

export interface Side {
  query: string;
  from: string;
  to: string;
}

const NO_COUNTS: Changes = { requests: undefined, baseRequests: undefined };
const NO_RANGE: Changes = { baseFrom: undefined, baseTo: undefined };
/** Each way to compare starts from this, so that nothing is left of the last. */
const NO_BASE: Changes = { ...NO_COUNTS, ...NO_RANGE, base: undefined, zoom: undefined, fn: undefined };

/** The base in full: what is left empty is the query's, but an end alone keeps the query's length, as in the API. */
export function completeBase(selection: Side, { base, baseFrom, baseTo }: Changes): Side {
  const side = { query: base || selection.query, from: baseFrom || selection.from, to: baseTo || selection.to };
  if (baseFrom || !baseTo) return side;
  const range = resolveRange(selection.from, selection.to);
  const untilEnd = resolveRange(apiTime(0), baseTo);
  if (!range || !untilEnd) return side;
  return { ...side, from: apiTime(Math.max(0, untilEnd.toMs - durationOf(range))) };
}

/** The first hour of a release, against its predecessor from an hour earlier until then. */
export function againstPrevious(type: string, { service, env, version, previous, atMs }: Release): Changes {
  const query = withLabel(withLabel(type, SERVICE_LABEL, service), ENVIRONMENT_LABEL, env);
  const to = atMs + HOUR_MS < serverNowMs() ? String(atMs + HOUR_MS) : 'now';
  return {
    ...NO_BASE,
    q: withLabel(query, VERSION_LABEL, version),
    from: String(atMs),
    to,
    base: withLabel(query, VERSION_LABEL, previous),
    baseFrom: String(atMs - HOUR_MS),
    baseTo: to,
  };
}

/** The JVMs with one value of a label, against those with any other. */
export function againstTheRest(query: string, label: string, value: string): Changes {
  const others = finishedMatchers(withLabel(query, label, undefined)).map(({ text }) => text);
  const base = joinQuery(typeOf(query), [...others, formatMatcher({ label, operator: '!=', value })]);
  return { ...NO_BASE, q: withLabel(query, label, value), base };
}

const AGE_UNITS = Object.entries({ d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: SECOND_MS, ms: 1 });

/** NaN for a time that does not follow the clock. */
function ageMsOf(time: string): number {
  return time === 'now' ? 0 : time.startsWith('now-') ? durationMsOrNaN(time.slice('now-'.length)) : Number.NaN;
}

/** As it is written: a long relative range really starts a little earlier, on a whole minute or hour. */
function lengthMsOf({ from, to }: Side): number {
  const range = resolveRange(from, to);
  return ageMsOf(from) - ageMsOf(to) || (range ? durationOf(range) : Number.NaN);
}

/** The selection's range, `shiftMs` earlier. One that follows the clock goes on doing so. */
function earlier({ from, to }: Side, shiftMs: number): Changes {
  const range = resolveRange(from, to);
  if (!range) return NO_RANGE;
  const followsClock = ageMsOf(from) >= 0 && ageMsOf(to) >= 0;
  function shifted(time: string, timeMs: number): string {
    const ageMs = ageMsOf(time) + shiftMs;
    const unit = AGE_UNITS.find(([, unitMs]) => ageMs % unitMs === 0);
    return followsClock && unit ? `now-${ageMs / unit[1]}${unit[0]}` : String(timeMs - shiftMs);
  }
  return { baseFrom: shifted(from, range.fromMs), baseTo: shifted(to, range.toMs) };
}

export const EARLIER_BASES: [text: string, shiftMs?: number][] = [
  ['The range before'],
  ['A day earlier', DAY_MS],
  ['A week earlier', 7 * DAY_MS],
];

/** The same selection, earlier by `shiftMs`, or by its own length. */
export function againstEarlier(selection: Side, shiftMs = lengthMsOf(selection)): Changes {
  return { ...NO_BASE, ...earlier(selection, shiftMs) };
}

/** The base's selector takes every change of the query's, but on the labels that set the two apart. */
function selectorFollowing(base: string, before: string, after: string): string {
  const written = (query: string, wanted: string): string =>
    String(
      finishedMatchers(query).flatMap(({ label, operator, value }) => (label === wanted ? [operator, value] : [])),
    );
  const setsApart = ({ label }: { label: string }): boolean => written(base, label) !== written(before, label);
  const matchers = [
    ...finishedMatchers(after).filter((matcher) => !setsApart(matcher)),
    ...finishedMatchers(base).filter(setsApart),
  ];
  return joinQuery(
    typeOf(after),
    matchers.map(({ text }) => text),
  );
}

/** A base that was the same range some time earlier stays so. Any other stays put, unless the sides would overlap. */
function rangeFollowing(base: Side, before: Side, after: Side): Changes {
  const nowMs = serverNowMs();
  const [baseRange, oldRange, newRange] = [base, before, after].map(({ from, to }) => resolveRange(from, to, nowMs));
  if (!baseRange || !oldRange || !newRange) return NO_RANGE;
  const shiftMs = oldRange.toMs - baseRange.toMs;
  const isWholeDays = shiftMs > 0 && shiftMs % DAY_MS === 0;
  if (shiftMs > 0 && lengthMsOf(base) === lengthMsOf(before)) {
    const wasJustBefore = shiftMs === lengthMsOf(before) && !isWholeDays;
    return earlier(after, wasJustBefore ? lengthMsOf(after) : Math.max(shiftMs, lengthMsOf(after)));
  }
  const overlaps = baseRange.fromMs < newRange.toMs && newRange.fromMs < baseRange.toMs;
  return overlaps && base.query === before.query ? NO_RANGE : { baseFrom: base.from, baseTo: base.to };
}

/** What becomes of a comparison's `parameters` when its query's side changes. */
export function baseFollowing(parameters: Changes, before: Side, after: Side): Changes {
  const { base, baseFrom, baseTo } = parameters;
  const isNewRange = before.from !== after.from || before.to !== after.to;
  const isNewSelector = before.query !== withType(after.query, typeOf(before.query));
  // Another service has neither this one's releases nor its canaries.
  const isNewService = serviceOf(before.query) !== serviceOf(after.query);
  if (base && isNewService && serviceOf(base) === serviceOf(before.query)) return NO_BASE;
  const changes = isNewRange || isNewSelector ? { ...NO_COUNTS } : {};
  if (base && before.query !== after.query) changes.base = selectorFollowing(base, before.query, after.query);
  if (!isNewRange || !(baseFrom || baseTo)) return changes;
  return { ...changes, ...rangeFollowing(completeBase(before, parameters), before, after) };
}
