import { rangesAround } from '../../../profile/compare/around.ts';
import { compare } from '../../../profile/compare/compare.ts';
import type { Side } from '../../../profile/compare/comparison.ts';
import { methodOf, WARM_UP_MS, warmUpFor } from '../../../profile/compare/design.ts';
import { withoutJit } from '../../../profile/compare/jit.ts';
import { rateOf, weightOf } from '../../../profile/compare/load.ts';
import { mapPair, type Pair } from '../../../profile/compare/traffic.ts';
import { UserError } from '../../../profile/errors.ts';
import { sum } from '../../../profile/model.ts';
import { parsePrefixes } from '../../../profile/packages.ts';
import { isSnapshot } from '../../../profile/profile-types.ts';
import { parseQuery } from '../../../profile/selector.ts';
import { parseDurationMs, parseRange, parseTimeMs } from '../../../profile/time.ts';
import {
  ageOf,
  type Census,
  countJvmRuns,
  type Jvm,
  quietDurationsMs,
  withoutWarmUp,
} from '../../../store/compare/census.ts';
import { readHistory } from '../../../store/compare/history.ts';
import { findInvocations, readRuns } from '../../../store/compare/job-runs.ts';
import { isTimed, loadsOf, type ReadSide, readSide, withFigures } from '../../../store/compare/side-reader.ts';
import { figuresOf } from '../../../store/selection/basis.ts';
import { Merger } from '../../../store/selection/merge.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { hasJvmDetail, hasWindows, spansReleases } from '../../../store/selection/scope.ts';
import { type Selection, select } from '../../../store/selection/selection.ts';
import { hasTagFilter } from '../../../store/selection/tag-scope.ts';
import type { SelectionQuery } from '../api/common.ts';
import type { DiffAnswer, DiffQuery, DiffSide } from '../api/diff-schema.ts';
import { describeChanges, describeTotal } from '../compare/change-rows.ts';
import { diffOfRuns, type RunSide } from '../compare/diff-of-runs.ts';
import { groundsOf, type NamedSide, warningsOf } from '../compare/grounds.ts';
import { describeEndpoints, type RequestGrounds, requestGroundsOf } from '../compare/request-grounds.ts';

const SIDE_NAMES: Pair<NamedSide['name']> = ['base', 'query'];

/** Turns `at` into the two ranges. */
function withRanges(parameters: DiffQuery, nowMs: number): DiffQuery {
  if (parameters.at === undefined) return parameters;
  const { before, after } = rangesAround({ ...parameters, at: parameters.at }, nowMs);
  const iso = (timeMs: number): string => new Date(timeMs).toISOString();
  return {
    ...parameters,
    from: iso(after.fromMs),
    to: iso(after.toMs),
    baseFrom: iso(before.fromMs),
    baseTo: iso(before.toMs),
  };
}

function baseOf(parameters: DiffQuery, nowMs: number): SelectionQuery {
  const { query, from, to, base = query, baseFrom, baseTo } = parameters;
  if (parameters.base === undefined && baseFrom === undefined && baseTo === undefined) {
    throw new UserError(
      'There is nothing to compare against. Give a base: another query, another range, or a moment as "at".',
    );
  }
  const [type, baseType] = [query, base].map((text) => parseQuery(text).type);
  if (type !== baseType) throw new UserError(`The query is of ${type} and the base of ${baseType}. Use one type.`);
  if (baseFrom !== undefined) parseTimeMs('baseFrom', baseFrom, nowMs);
  if (baseTo === undefined || baseFrom !== undefined) return { query: base, from: baseFrom ?? from, to: baseTo ?? to };
  const { fromMs, toMs } = parseRange(from, to, nowMs);
  const startMs = Math.max(0, parseTimeMs('baseTo', baseTo, nowMs) - (toMs - fromMs));
  return { query: base, from: new Date(startMs).toISOString(), to: baseTo };
}

async function jvmsOf(reader: Reader, selection: Selection): Promise<Jvm[]> {
  let jvms: Jvm[] = [];
  for (const [{ service }, series] of await selection.seriesByService()) {
    if (series.length > 0)
      jvms = jvms.concat(await countJvmRuns(reader.sql, service.id, selection.type, series, selection.range));
    await reader.checkpoint();
  }
  return jvms;
}

/** Leaves out warm-up, and adds the JVMs that ran but had nothing of this type to record. */
async function censusOf(
  { sql }: Reader,
  query: string,
  { services, range }: Selection,
  jvms: Jvm[],
  warmUpMs: number,
): Promise<Census> {
  const census = await withoutWarmUp(sql, jvms, range, warmUpMs);
  for (const { service } of services) {
    census.quietMs = census.quietMs.concat(await quietDurationsMs(sql, service, parseQuery(query), census));
  }
  return census;
}

function sideOf({ selection, census, read }: NamedSide, all: Jvm[], inSeconds: boolean, requests?: number): Side {
  if (!hasJvmDetail(selection)) {
    return { ...read, loads: [{ weight: read.total, exposure: read.counts.windows }], requests };
  }
  // Requests are taken to be spread evenly over time, so warm-up takes its part of them along.
  const [warmMs, allMs] = [census.jvms, all].map((jvms) => sum(jvms.map(({ durationMs }) => durationMs)));
  // The total of snapshots is their average, which the JVMs' weights do not add up to.
  const loads = loadsOf(census, isSnapshot(selection.type) ? { ...read, total: undefined } : read, inSeconds);
  return { ...read, loads, requests: requests && (requests * warmMs) / allMs };
}

function describeSide({ census, read, basis }: NamedSide, { loads, requests }: Side): DiffSide {
  const rest = withoutJit(loads);
  return {
    ...basis,
    warmUpWeight: read.warmUpWeight,
    jvms: census.jvms.length + census.quietMs.length,
    observedJvms: read.keptShares.size,
    rate: rateOf(loads),
    jitRate: rateOf(loads) - rateOf(rest) || undefined,
    perRequest: requests ? weightOf(rest) / requests : undefined,
    isEstimate: read.isEstimate,
  };
}

/** Both sides' runs, if they are those of a job. */
async function runSidesOf(selections: Selection[], jvms: Jvm[][]): Promise<RunSide[] | undefined> {
  const isWhole = (one: Selection): boolean => hasWindows(one) && one.services.every(({ tags }) => !tags);
  if (isSnapshot(selections[0].type) || !selections.every(isWhole)) return undefined;
  const found = await Promise.all(selections.map((selection, side) => findInvocations(selection, jvms[side])));
  const sides: RunSide[] = [];
  for (const [side, scope] of found.every(Boolean) ? selections.entries() : []) {
    const runs = await readRuns(scope, found[side] ?? []);
    const leftOut = jvms[side].length - sum(runs.map((run) => run.jvms));
    if (leftOut > 0)
      scope.warnings.push(
        `${leftOut} of its JVMs are left out: they did not run to their end in the range, or are of older runs than it needs.`,
      );
    sides.push({ scope, runs });
  }
  return sides.length > 0 ? sides : undefined;
}

export async function diff(reader: Reader, given: DiffQuery): Promise<DiffAnswer> {
  const parameters = withRanges(given, reader.nowMs);
  const requests = [parameters.baseRequests, parameters.requests];
  if ((requests[0] === undefined) !== (requests[1] === undefined)) {
    throw new UserError('Give the requests of both sides, or of neither.');
  }
  const givenWarmUpMs = parameters.warmUp === undefined ? undefined : parseDurationMs(parameters.warmUp);
  const asked = [baseOf(parameters, reader.nowMs), parameters];
  const merger = new Merger(reader, parameters);
  const needs = { series: merger.isPlain ? 'instance-totals' : 'windows' } as const;
  const selections = await Promise.all(asked.map((side) => select(reader, side, { merger, needs })));
  const [weighty] = selections.toSorted((a, b) => b.services.length - a.services.length);
  if (selections.some(({ unit, services }) => services.length > 0 && unit !== weighty.unit)) {
    throw new UserError(
      `The base is in ${selections[0].unit} and the query in ${selections[1].unit}. Select services that agree.`,
    );
  }

  const jvms = await Promise.all(selections.map((selection) => jvmsOf(reader, selection)));
  const wantsRates = [parameters.per, givenWarmUpMs, requests[0]].some((value) => value !== undefined);
  const ofJob = wantsRates ? undefined : await runSidesOf(selections, jvms);
  if (ofJob) return diffOfRuns(ofJob, merger.grouper, parameters);

  const warmUpMs = givenWarmUpMs ?? warmUpFor(jvms.map((side) => side.map(ageOf)));
  const censuses = await Promise.all(
    jvms.map((all, side) => censusOf(reader, asked[side].query, selections[side], all, warmUpMs)),
  );
  const planned = methodOf(censuses.map((census) => census.jvms));
  const { grouper } = merger;
  const linesMove = grouper.by === 'line' && spansReleases(selections);
  const options = { linesMove, ownPrefixes: parsePrefixes(parameters.ownPackages ?? '') };
  const both = mapPair(SIDE_NAMES, (name, side) => ({
    name,
    query: asked[side].query,
    selection: selections[side],
    census: censuses[side],
    allJvms: jvms[side].length,
  }));
  const namedOf = (reads: ReadSide[]): NamedSide[] =>
    both.map((side, index) => ({ ...side, read: reads[index], basis: figuresOf(side.selection, reads[index]) }));
  const counted: RequestGrounds =
    requests[0] === undefined ? await requestGroundsOf(both, { ...options, method: planned }) : { warnings: [] };
  const ofRequests =
    counted.read &&
    namedOf(
      await Promise.all(counted.read.sides.map((side, index) => withFigures(side, selections[index], censuses[index]))),
    );
  const byRequest = ofRequests && groundsOf(ofRequests, planned).method !== 'none' ? counted.read : undefined;
  const named =
    (byRequest && ofRequests) ||
    namedOf(await Promise.all(both.map(({ selection, census }) => readSide(selection, census, planned))));

  const needsHistory =
    !byRequest &&
    planned !== 'paired' &&
    !linesMove &&
    !selections.some(hasTagFilter) &&
    groundsOf(named, planned).method !== 'none';
  const history = needsHistory ? await readHistory(merger, weighty.type, censuses) : undefined;
  const { method, reason } = groundsOf(named, planned, history?.all.count);
  const inSeconds = censuses.every(isTimed) && selections.every(hasJvmDetail);
  const sides = named.map((side, index) => sideOf(side, jvms[index], inSeconds, requests[index]));
  const { functions, culprits, total, scale, regression } =
    byRequest?.comparison ??
    compare(sides[0], sides[1], grouper.table, {
      ...options,
      method,
      history,
      isTimed: inSeconds,
      mixShift: counted.mixShift,
    });
  const [base, query] = named.map((side, index) => ({
    ...describeSide(side, sides[index]),
    ...(byRequest && { perRequest: byRequest.comparison.perRequest[index] }),
  }));
  const warnings = warningsOf(named, givenWarmUpMs ?? WARM_UP_MS, byRequest !== undefined);
  if (method !== 'none') warnings.push(...counted.warnings);
  if (linesMove)
    warnings.push('A release may have moved lines, so a line is a finding only if its whole function changed too.');
  return {
    scale,
    regression,
    type: weighty.type,
    unit: weighty.unit,
    per: inSeconds ? 'second' : 'profile',
    method: method === 'paired' ? 'time-blocks' : method,
    isPaired: method === 'paired' || undefined,
    historyJvms: history?.all.count,
    reason: byRequest ? `${reason} Cost is judged for each counted request, endpoint by endpoint.` : reason,
    warnings,
    base,
    query,
    warmUpMs,
    total: total && describeTotal(total),
    endpoints: byRequest && describeEndpoints(byRequest, grouper),
    ...describeChanges({ functions, culprits }, { base, query }, grouper, parameters),
  };
}
