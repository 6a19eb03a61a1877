import { compare } from '../../../profile/compare/compare.ts';
import { methodFor, WARM_UP_MS, warmUpFor } from '../../../profile/compare/design.ts';
import { rateOf, weightOf } from '../../../profile/compare/load.ts';
import type { Change, Side } from '../../../profile/compare/model.ts';
import { UserError } from '../../../profile/errors.ts';
import { sum } from '../../../profile/model.ts';
import { parseQuery } from '../../../profile/selector.ts';
import { parseDurationMs, parseRange, parseTimeMs } from '../../../profile/time.ts';
import { ageOf, type Jvm } from '../../../store/compare/census.ts';
import { isTimed, loadsOf, SideReader } from '../../../store/compare/side-reader.ts';
import { sumCounts } from '../../../store/counts.ts';
import { basisOf } from '../../../store/selection/basis.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { select } from '../../../store/selection/selection.ts';
import type { SelectionQuery } from '../api/common.ts';
import type { DiffAnswer, DiffQuery, DiffRow, DiffSide } from '../api/diff.ts';
import { groundsOf, type NamedSide, warningsOf } from '../compare/grounds.ts';
import { censusOf, hasJvmDetail, jvmsOf, readSide } from '../compare/sides.ts';

function baseOf(parameters: DiffQuery, nowMs: number): SelectionQuery {
  const { query, from, to, base = query, baseFrom, baseTo } = parameters;
  if (parameters.base === undefined && baseFrom === undefined && baseTo === undefined) {
    throw new UserError('There is nothing to compare against. Give a base: another query, another range, or both.');
  }
  const [type, baseType] = [query, base].map((text) => parseQuery(text).type);
  if (type !== baseType) throw new UserError(`The query is of ${type} and the base of ${baseType}. Use one type.`);
  if (baseFrom !== undefined) parseTimeMs('baseFrom', baseFrom, nowMs);
  if (baseTo === undefined || baseFrom !== undefined) return { query: base, from: baseFrom ?? from, to: baseTo ?? to };
  const { fromMs, toMs } = parseRange(from, to, nowMs);
  const startMs = Math.max(0, parseTimeMs('baseTo', baseTo, nowMs) - (toMs - fromMs));
  return { query: base, from: new Date(startMs).toISOString(), to: baseTo };
}

function sideOf({ selection, census, read }: NamedSide, all: Jvm[], inSeconds: boolean, requests?: number): Side {
  if (!hasJvmDetail(selection)) {
    return { ...read, loads: [{ weight: read.counts.weight, exposure: read.counts.windows }], requests };
  }
  // Requests are taken to be spread evenly over time, so warm-up takes its part of them along.
  const [warmMs, allMs] = [census.jvms, all].map((jvms) => sum(jvms.map(({ durationMs }) => durationMs)));
  return { ...read, loads: loadsOf(census, inSeconds), requests: requests && (requests * warmMs) / allMs };
}

function describeSide({ census, read, basis }: NamedSide, { loads, requests }: Side): DiffSide {
  return {
    ...basis,
    total: read.counts.weight,
    warmUpWeight: sumCounts(...census.warmUp.values()).weight,
    jvms: census.jvms.length + census.quietMs.length,
    observedJvms: read.jvms,
    rate: rateOf(loads),
    perRequest: requests ? weightOf(loads) / requests : undefined,
    isEstimate: read.isEstimate,
  };
}

export async function diff(reader: Reader, parameters: DiffQuery): Promise<DiffAnswer> {
  const requests = [parameters.baseRequests, parameters.requests];
  if ((requests[0] === undefined) !== (requests[1] === undefined)) {
    throw new UserError('Give the requests of both sides, or of neither.');
  }
  const givenWarmUpMs = parameters.warmUp === undefined ? undefined : parseDurationMs(parameters.warmUp);
  const asked = [baseOf(parameters, reader.nowMs), parameters];
  const selections = await Promise.all(
    asked.map((side) => select(reader, side, { needs: { series: 'instance-totals' } })),
  );
  const [weighty] = selections.toSorted((a, b) => b.services.length - a.services.length);
  if (selections.some(({ unit, services }) => services.length > 0 && unit !== weighty.unit)) {
    throw new UserError(
      `The base is in ${selections[0].unit} and the query in ${selections[1].unit}. Select services that agree.`,
    );
  }

  const jvms = await Promise.all(selections.map((selection) => jvmsOf(reader, selection)));
  const warmUpMs = givenWarmUpMs ?? warmUpFor(jvms.map((side) => side.map(ageOf)));
  const censuses = await Promise.all(
    jvms.map((all, side) => censusOf(reader, asked[side].query, selections[side], all, warmUpMs)),
  );
  const planned = methodFor(censuses.map((census) => census.jvms.map(({ weight }) => weight)));
  const sideReader = new SideReader(reader.sql, reader.caches.samples, reader.checkpoint);
  const named = await Promise.all(
    (['base', 'query'] as const).map(async (name, side): Promise<NamedSide> => {
      const [selection, census] = [selections[side], censuses[side]];
      const read = await readSide(reader, sideReader, selection, census, planned);
      return { name, selection, census, read, basis: basisOf(selection, read.counts) };
    }),
  );

  const { method, reason } = groundsOf(named, planned);
  const inSeconds = censuses.every(isTimed) && selections.every(hasJvmDetail);
  const sides = named.map((side, index) => sideOf(side, jvms[index], inSeconds, requests[index]));
  const { table } = sideReader;
  const { functions, culprits, total, ...rest } = compare(sides[0], sides[1], table, { method, isTimed: inSeconds });
  const [base, query] = named.map((side, index) => describeSide(side, sides[index]));
  const rowOf = ({ key, ...row }: Change): DiffRow => ({
    ...row,
    name: table.frames[key].name,
    kind: table.frames[key].kind,
    baseRate: row.baseShare * base.rate,
    rate: row.share * query.rate,
    changeRate: base.rate > 0 ? row.change * base.rate : row.share * query.rate,
  });
  const search = parameters.search?.toLowerCase();
  const kept = search
    ? functions.filter(({ key }) => table.frames[key].name.toLowerCase().includes(search))
    : functions;
  return {
    ...{ type: weighty.type, unit: weighty.unit, per: inSeconds ? 'second' : 'profile', method, reason },
    ...{ warnings: warningsOf(named, givenWarmUpMs ?? WARM_UP_MS), base, query, warmUpMs, ...rest },
    total: total && {
      verdict: total.verdict,
      change: total.ratio - 1,
      low: total.low && total.low - 1,
      high: total.high && total.high - 1,
    },
    culprits: culprits.map(rowOf),
    functionCount: kept.length,
    functions: kept.slice(0, parameters.limit).map(rowOf),
  };
}
