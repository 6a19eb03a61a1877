// Explains a range against a base, for the query service and the worker.
import { WARM_UP_MS } from '../../profile/compare/design.ts';
import { mapPair, type Pair } from '../../profile/compare/traffic.ts';
import { type Cause, explain } from '../../profile/explain/causes.ts';
import { type Asked, describe, type Report, UNJUDGED } from '../../profile/explain/report.ts';
import { LEAST_BLOCKS } from '../../profile/explain/rise.ts';
import { PER_INSTANCE_LABELS, VERSION_LABEL } from '../../profile/labels.ts';
import { sum } from '../../profile/model.ts';
import type { Narrowing } from '../../profile/narrowing.ts';
import { type Matcher, parseQuery } from '../../profile/selector.ts';
import { formatMatcher } from '../../profile/selector-syntax.ts';
import { tagMatchersOf } from '../../profile/tag-matchers.ts';
import { ENDPOINT_TAG } from '../../profile/tags.ts';
import type { TimeRange } from '../../profile/time.ts';
import { samplingWarnings } from '../selection/biases.ts';
import { lossWarnings } from '../selection/loss-warnings.ts';
import type { Reader } from '../selection/reader.ts';
import { unseenWaitWarnings } from '../selection/unseen-waits.ts';
import { chooseMoments, type ListedSide, listSide, withBlocks, withoutWarmUp } from './moments.ts';
import { type Coverage, readLedger } from './read-ledger.ts';

export interface Question extends Narrowing {
  /** Only its selector counts. */
  query: string;
  range: TimeRange;
  /** Default: one is chosen. */
  base?: { query: string; range: TimeRange };
}

export interface Explained extends Report {
  sides: Pair<Asked>;
  warnings: string[];
}

interface Side extends ListedSide {
  matchers: Matcher[];
}

const matchersOf = (query: string): Matcher[] => parseQuery(query).matchers;

const isEnough = ({ moments }: ListedSide): boolean => new Set(moments.map(({ block }) => block)).size >= LEAST_BLOCKS;

async function sideOf(reader: Reader, matchers: Matcher[], range: TimeRange): Promise<Side> {
  return { ...(await listSide(reader, matchers, range)), matchers };
}

/** Splits a side into its first third and the rest. */
function split(side: Side): Pair<Side> {
  const starts = side.moments.map(({ startMs }) => startMs).sort((a, b) => a - b);
  const atMs = starts[Math.floor(starts.length / 3)];
  const { fromMs, toMs } = side.scope.range;
  const part = (range: TimeRange): Side => {
    const moments = side.moments.filter(({ startMs }) => startMs >= range.fromMs && startMs < range.toMs);
    return { ...side, scope: { ...side.scope, range }, moments: withBlocks(moments) };
  };
  return [part({ fromMs, toMs: atMs }), part({ fromMs: atMs, toMs })];
}

/** The time just before: of the same JVMs or, if they are new, of those that they replaced. Else the range's start. */
async function withChosenBase(reader: Reader, query: Side): Promise<{ sides: Pair<Side>; note?: string }> {
  const { fromMs, toMs } = query.scope.range;
  const before = { fromMs: Math.max(0, 2 * fromMs - toMs), toMs: fromMs };
  const same = await sideOf(reader, query.matchers, before);
  if (isEnough(withoutWarmUp(same)) || !isEnough(query)) return { sides: [same, query] };
  const lasting = query.matchers.filter(({ label }) => label !== VERSION_LABEL && !PER_INSTANCE_LABELS.includes(label));
  if (query.service && lasting.length < query.matchers.length) {
    const wider = await sideOf(
      reader,
      [...lasting, ...matchersOf(`cpu{service_name=${JSON.stringify(query.service.name)}}`)],
      before,
    );
    if (isEnough(wider))
      return {
        sides: [wider, query],
        note: 'These JVMs did not run before the range, so the base is the others of their service.',
      };
  }
  return { sides: split(query), note: 'Nothing ran before the range, so its first third is the base.' };
}

function coverageWarnings({ hasWall, signals }: Coverage, isCounted: boolean): string[] {
  const warnings: string[] = [];
  if (!isCounted)
    warnings.push(
      'No requests were counted on both sides, so sizes are for one JVM, and traffic is told only by all code doing more alike.',
    );
  if (!hasWall)
    warnings.push('The type wall was off in some of these JVMs, so only waits for locks can be placed in code.');
  if (!signals.includes('gc_pause')) warnings.push('Some of these JVMs gave no signals, so GC pauses are not seen.');
  if (!signals.includes('run_queue'))
    warnings.push('Some of these JVMs gave no run queue time, so a busy host is not seen.');
  return warnings;
}

/** These types have no window while nothing happens, which is also how they look while they are off. */
function newTypeWarnings(causes: Cause[], base: Side, hasWall: boolean): string[] {
  return ['exceptions', 'alloc', ...(hasWall ? [] : ['lock'])]
    .filter((type) => causes.some(({ code }) => code?.measure === type))
    .filter((type) => !base.moments.some(({ windows }) => windows.has(type)))
    .map((type) => `The base has no ${type} at all. If that type was off then, what it shows now may be no rise.`);
}

/** Of a base that is not what its asker takes it for. */
function baseWarnings(base: Side, query: Side): string[] {
  const warnings: string[] = [];
  const serialsOf = ({ moments }: Side) => moments.map(({ windows }) => windows.get('cpu')?.serial);
  const inBase = new Set(base.service?.id === query.service?.id ? serialsOf(base) : []);
  if (serialsOf(query).some((serial) => inBase.has(serial)))
    warnings.push(
      'The base and the range share some profiles, which hides a rise or a part of it. Choose an earlier time, or other JVMs.',
    );
  const asked = new Set(query.matchers.map(formatMatcher));
  if (base.matchers.some((matcher) => matcher.label === ENDPOINT_TAG.name && !asked.has(formatMatcher(matcher))))
    warnings.push("The base's endpoint does not count: each endpoint is held against itself.");
  return warnings;
}

async function sideWarnings(reader: Reader, { scope, moments, warnings }: Side): Promise<string[]> {
  const jdks = scope.setups.map(({ serviceId, javaVersion }) => ({ serviceId, jdk: Number.parseInt(javaVersion, 10) }));
  const samples = sum(moments.map(({ windows }) => windows.get('cpu')?.samples ?? 0));
  return [
    ...scope.warnings,
    ...warnings,
    ...lossWarnings(scope.losses, samples),
    ...(await unseenWaitWarnings(reader.caches, 'wall', scope.services, jdks)),
  ];
}

export async function explainRange(reader: Reader, question: Question): Promise<Explained> {
  const matchers = matchersOf(question.query);
  const asked = await sideOf(reader, matchers, question.range);
  const chosen = question.base
    ? { sides: [await sideOf(reader, matchersOf(question.base.query), question.base.range), asked] }
    : await withChosenBase(reader, asked);
  const [whole, query] = chosen.sides;
  const warm = { ...whole, ...withoutWarmUp(whole) };
  const base = isEnough(warm) ? warm : whole;
  const sides = mapPair([base, query], (side) => ({
    matchers: side.matchers,
    range: side.scope.range,
    memberCount: side.memberCount,
  }));
  const warnings = [...(await sideWarnings(reader, query)), ...(await sideWarnings(reader, base))];
  warnings.push(...samplingWarnings('cpu', [...base.scope.setups, ...query.scope.setups]));
  if ('note' in chosen && chosen.note) warnings.push(chosen.note);
  if (!base.service || !query.service || !isEnough(base) || !isEnough(query)) {
    const name = isEnough(query) ? 'base' : 'range';
    const summary = `It cannot tell: the ${name} has fewer than ${LEAST_BLOCKS} windows of cpu in a row. Check the selector, or choose a longer ${name}.`;
    return { ...UNJUDGED, summary, sides, warnings: [...new Set(warnings)] };
  }

  const { moments, memberScales } = chooseMoments([base, query]);
  const { ledger, coverage } = await readLedger(
    reader,
    [base.service.id, query.service.id],
    moments,
    memberScales,
    question,
  );
  const onTags = tagMatchersOf(matchers);
  const onEndpoint = onTags.filter(({ tag }) => tag === ENDPOINT_TAG);
  const explanation = explain(ledger, (endpoint) => onEndpoint.every(({ matchesTag }) => matchesTag(endpoint)));

  warnings.push(
    ...baseWarnings(base, query),
    ...coverageWarnings(coverage, explanation.judge.isCounted),
    ...newTypeWarnings(explanation.causes, base, coverage.hasWall),
  );
  if (onEndpoint.length < onTags.length) warnings.push('Of the tags in the selector, only endpoint counts here.');
  if ([base, query].some((side, index) => side.isSubset || moments[index].length < side.moments.length)) {
    warnings.push(
      `Estimated from ${moments[1].length} windows of ${memberScales.size} JVMs in the range, and ${moments[0].length} in the base. A short rise may be missed: select its time.`,
    );
  }
  if (
    query.moments.some(
      ({ runStartMs, startMs }) =>
        runStartMs !== null && runStartMs >= query.scope.range.fromMs && startMs < runStartMs + WARM_UP_MS,
    )
  )
    warnings.push('Some JVMs started in the range, and are slower until their code is compiled.');
  return { ...describe(explanation, sides, coverage.hasWall, question), sides, warnings: [...new Set(warnings)] };
}
