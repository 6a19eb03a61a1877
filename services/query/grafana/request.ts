import { quote, UserError } from '../../../profile/errors.ts';
import type { Labels } from '../../../profile/labels.ts';
import { compileMatchers, type Matcher, matchesAll } from '../../../profile/selector.ts';
import { formatMatcher, MAX_MATCHERS, readSelector, type WrittenMatcher } from '../../../profile/selector-syntax.ts';
import { idMatcher, parseId, type TagMatcher } from '../../../profile/tag-matchers.ts';
import { SPAN_TAG, type Tag, TRACE_TAG } from '../../../profile/tags.ts';
import { HOUR_MS, type TimeRange } from '../../../profile/time.ts';
import { listGroups, listTypeLifetimes } from '../../../store/catalog.ts';
import { narrowedTo } from '../../../store/selection/match.ts';
import { Merger } from '../../../store/selection/merge.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { groupsOf } from '../../../store/selection/scope.ts';
import { Selection, type SelectOptions, select } from '../../../store/selection/selection.ts';
import { listedId, PROFILE_TYPE_LABEL, parseProfileTypeId, typeLabels } from './grafana-types.ts';

const LATEST_MS = Date.UTC(2999, 0);
/** Grafana's trace view puts this in its selector if a span's resource has `service.namespace`. */
const NAMESPACE_LABEL = 'service_namespace';
const TYPE_ID = /^(?:\w*:){4}\w*$/;

/** In Unix milliseconds; 0 if not given. */
export interface Times {
  start: bigint;
  end: bigint;
}

export interface Choice extends Times {
  profileTypeID: string;
  labelSelector: string;
  traceIdSelector?: string[];
  spanSelector?: string[];
}

/** Without times, the last hour. */
export function rangeOf({ start, end }: Times, nowMs: number): TimeRange {
  const clamped = (timeMs: number): number => Math.min(Math.max(0, timeMs), LATEST_MS);
  const toMs = clamped(Number(end) || nowMs);
  const fromMs = clamped(start === 0n && end === 0n ? toMs - HOUR_MS : Number(start));
  if (fromMs > toMs)
    throw new UserError(`The start (${start}) is after the end (${toMs}). Both are Unix milliseconds.`);
  return { fromMs, toMs: Math.max(toMs, fromMs + 1) };
}

/** Several ids may mean one type, so this matches the one that we list. */
function typeMatcher(id: string): WrittenMatcher {
  const matcher = { label: PROFILE_TYPE_LABEL, operator: '=', value: listedId(id) };
  return { ...matcher, text: formatMatcher(matcher) };
}

/** Grafana's dashboard variables put a profile type id before the braces, and its query editor puts it inside. */
function readTypedSelector(text: string): WrittenMatcher[] {
  const [head] = text.split('{', 1);
  const matchers = readSelector(text.slice(head.length) || '{}').map((matcher) => {
    const { label, operator, value } = matcher;
    return label === PROFILE_TYPE_LABEL && operator === '=' && TYPE_ID.test(value) ? typeMatcher(value) : matcher;
  });
  return head.trim() === '' ? matchers : [...matchers, typeMatcher(head.trim())];
}

/** Several selectors must all hold. */
export function matchersOf(selectors: string[]): Matcher[] {
  const matchers: WrittenMatcher[] = [];
  for (const selector of selectors) {
    if (matchers.push(...readTypedSelector(selector)) > MAX_MATCHERS) {
      throw new UserError(`The selectors have more than ${MAX_MATCHERS} matchers.`);
    }
  }
  return compileMatchers(matchers);
}

/** No stored label starts so. */
export function isTypeLabel(name: string): boolean {
  return name.startsWith('__');
}

export function labelPairs(labels: Labels): { name: string; value: string }[] {
  return Object.entries(labels).map(([name, value]) => ({ name, value }));
}

function idMatchersOf({ traceIdSelector = [], spanSelector = [] }: Choice): TagMatcher[] {
  const matcherOf = (tag: Tag, texts: string[]): TagMatcher[] => {
    const ids = texts.map((text) => {
      const id = parseId(tag, text);
      if (!id) throw new UserError(`The ${tag.name} ${quote(text)} is not valid. Give its hex digits.`);
      return id;
    });
    return ids.length > 0 ? [idMatcher(tag, ids)] : [];
  };
  return [...matcherOf(TRACE_TAG, traceIdSelector), ...matcherOf(SPAN_TAG, spanSelector)];
}

/** Pushes keep the attribute's dots, and a JVM may have no such label. An id says which samples are meant without it. */
async function withOurNamespace(
  { sql, limit }: Pick<Reader, 'sql' | 'limit'>,
  type: string,
  matchers: WrittenMatcher[],
  hasIds: boolean,
): Promise<WrittenMatcher[]> {
  const isNamespace = ({ label }: WrittenMatcher): boolean => label === NAMESPACE_LABEL;
  if (hasIds || !matchers.some(isNamespace)) return matchers.filter((matcher) => !isNamespace(matcher));
  const groups = await listGroups(sql, { type }, limit);
  if (
    groups.some(({ labels, instanceLabels }) => NAMESPACE_LABEL in labels || instanceLabels.includes(NAMESPACE_LABEL))
  )
    return matchers;
  return matchers.map((matcher) => {
    const dotted = { ...matcher, label: 'service.namespace' };
    return isNamespace(matcher) ? { ...dotted, text: formatMatcher(dotted) } : matcher;
  });
}

/**
 * The series that a request means, told apart as far as `splitBy` needs. A type that nobody has sent selects nothing
 * rather than failing, since dashboards have panels for types that may come later.
 */
export async function selectChoice(
  reader: Reader,
  choice: Choice,
  { splitBy = [], needs }: { splitBy?: string[]; needs?: SelectOptions['needs'] } = {},
): Promise<Selection> {
  const { type, unit } = parseProfileTypeId(choice.profileTypeID);
  const range = rangeOf(choice, reader.nowMs);
  const matchers = matchersOf([choice.labelSelector]);
  const onIds = idMatchersOf(choice);
  const onType = matchers.filter(({ label }) => isTypeLabel(label));
  const access = await narrowedTo(reader, matchers);
  const isStored = (await listTypeLifetimes(reader.sql, access.limit)).some(
    (stored) => stored.type === type && stored.unit === unit,
  );
  const nothing = new Selection(
    { type, unit, range, services: [], setups: [], losses: [], warnings: [] },
    new Merger(reader),
  );
  const ofType = { ...typeLabels(choice.profileTypeID), [PROFILE_TYPE_LABEL]: listedId(choice.profileTypeID) };
  if (!isStored || !matchesAll(onType, ofType)) return nothing;

  const onSeries = matchers.filter(({ label }) => !isTypeLabel(label));
  const texts = (await withOurNamespace(access, type, onSeries, onIds.length > 0)).map(({ text }) => text);
  const [from, to] = [range.fromMs, range.toMs].map((timeMs) => new Date(timeMs).toISOString());
  const selection = await select(
    reader,
    { query: `${type}{${texts.join()}}`, from, to },
    { needs, splitBy, matchers: onIds },
  );
  return selection.services.flatMap(groupsOf).every((group) => group.unit === unit) ? selection : nothing;
}
