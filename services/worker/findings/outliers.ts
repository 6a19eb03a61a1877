import { LEAST_JVMS, WARM_UP_MS } from '../../../profile/compare/design.ts';
import { INSTANCE_LABEL, labelValue } from '../../../profile/labels.ts';
import { chunksOf } from '../../../profile/lists.ts';
import { sum } from '../../../profile/model.ts';
import { floorTo, MINUTE_MS, type TimeRange } from '../../../profile/time.ts';
import { type Group, listSeries, type Series } from '../../../store/catalog.ts';
import { decodeFunctionTable } from '../../../store/codecs/function-table.ts';
import {
  claimCheck,
  endFinding,
  listLasting,
  markSeen,
  readFinding,
  reportedSubjects,
  subjectOf,
} from '../../../store/compare/stored-findings.ts';
import { FINE_TOTALS_SPAN_MS, LEAST_SHARE, sampleInstanceTotals } from '../../../store/instance-totals.ts';
import { SLOW_JOB_INTERVALS } from '../jobs.ts';
import { byPrecedence, hasEffect, hasStopped, type Inspection, lastingOf, report } from './detector.ts';
import { cohortOf, examine, matchersOf, riseOf, watchedGroups } from './examine.ts';

/** For all JVMs of a group in one check. There are 144 checks a day. */
const FALSE_RATE = 0.0001;
const LEAST_RISE = 0.1;
const LOOK_BACK_MS = 30 * MINUTE_MS;
const MAX_SERIES = 5000;
const MAX_SUSPECTS = 2;
/** A JVM is like its peers again when it has not been a suspect for this many checks. */
const QUIET_CHECKS = 3;

/** The self shares of each JVM, from one row of its instance totals. */
async function sharesOf(
  inspection: Inspection,
  peers: Series[],
  range: TimeRange,
): Promise<Map<number, Map<number, number>>> {
  const shares = new Map<number, Map<number, number>>();
  for (const chunk of chunksOf(peers, 100)) {
    const filter = {
      serviceId: inspection.service.id,
      range: { fromMs: range.fromMs, toMs: range.toMs + FINE_TOTALS_SPAN_MS },
      seriesIds: chunk.map(({ id }) => id),
    };
    const warmFromMs = chunk.map(({ runStartMs }) => (runStartMs ?? 0) + WARM_UP_MS);
    for (const { seriesId, weight, functions } of await sampleInstanceTotals(
      inspection.reader.sql,
      filter,
      1,
      warmFromMs,
    )) {
      const own = new Map<number, number>();
      const add = (number: number, self: number): unknown =>
        self >= weight * LEAST_SHARE && own.set(number, self / weight);
      decodeFunctionTable(functions, { add });
      shares.set(seriesId, own);
    }
    await inspection.reader.checkpoint();
  }
  return shares;
}

/** The JVMs with the most weight that their peers lack, furthest first. This only picks whom to examine. */
function furthest(peers: Series[], shares: Map<number, Map<number, number>>): Series[] {
  const means = new Map<number, number>();
  for (const own of shares.values()) {
    for (const [number, share] of own) means.set(number, (means.get(number) ?? 0) + share / shares.size);
  }
  const distances = peers
    .filter(({ id }) => shares.has(id))
    .map((series) => {
      const excesses = Array.from(shares.get(series.id) ?? [], ([number, share]) =>
        Math.max(0, share - (means.get(number) ?? 0)),
      );
      return { series, distance: sum(excesses) };
    })
    .sort((a, b) => b.distance - a.distance);
  const usual = distances[distances.length >> 1]?.distance;
  return distances.filter(({ distance }) => distance >= usual + LEAST_RISE / 4).map(({ series }) => series);
}

async function check(inspection: Inspection, group: Group, range: TimeRange): Promise<void> {
  const { service, nowMs } = inspection;
  const { sql } = inspection.reader;
  const peers = await listSeries(sql, [group], range, MAX_SERIES);
  if (peers.length < LEAST_JVMS) return;
  const instanceOf = ({ labels }: Series): string => labelValue(labels, INSTANCE_LABEL);
  const subjectFor = (series: Series): string => subjectOf('outlier', instanceOf(series));
  const suspects = furthest(peers, await sharesOf(inspection, peers, range));
  // Release 0.1.0 stored a finding for each type.
  const typedSubjectFor = (series: Series): string => subjectOf('outlier', group.type, instanceOf(series));
  const reported = await reportedSubjects(sql, service.id, suspects.map(typedSubjectFor));
  await markSeen(sql, service.id, [...suspects.map(subjectFor), ...reported], nowMs);

  let examined = 0;
  for (const suspect of suspects.filter((series) => !reported.has(typedSubjectFor(series)))) {
    const earlier = await readFinding(sql, service.id, subjectFor(suspect));
    if (earlier && hasEffect(earlier.detail, group.type)) continue;
    if (++examined > MAX_SUSPECTS) return;
    const instance = { [INSTANCE_LABEL]: instanceOf(suspect) };
    const others = peers.filter((series) => instanceOf(series) !== instanceOf(suspect));
    const shared = matchersOf(group.labels);
    const evidence = await examine(inspection, {
      group,
      base: await cohortOf(inspection, group.type, [...shared, ...matchersOf(instance, '!=')], range),
      query: await cohortOf(inspection, group.type, [...shared, ...matchersOf(instance)], range),
      // It was picked as the oddest of them all.
      falseRate: FALSE_RATE / peers.length,
      leastRise: LEAST_RISE,
    });
    if (!evidence) continue;
    const place = labelValue(suspect.labels, 'pod') || labelValue(suspect.labels, 'host');
    const lead = `The JVM ${instanceOf(suspect)} of ${service.name}${place && ` on ${place}`} stands apart from its ${others.length} peers`;
    await report(inspection, subjectFor(suspect), { kind: 'outlier', ...riseOf(evidence, lead) });
  }
}

/** Looks for JVMs unlike their peers, which are those that share all labels but the ones of single JVMs. */
export async function watchJvms(inspection: Inspection): Promise<void> {
  const { service, nowMs, intervalMs } = inspection;
  const { sql } = inspection.reader;
  const range = { fromMs: floorTo(nowMs - LOOK_BACK_MS, FINE_TOTALS_SPAN_MS), toMs: nowMs };
  const live = watchedGroups(inspection).filter(
    ({ lastMs, instanceLabels }) => lastMs > range.fromMs && instanceLabels.includes(INSTANCE_LABEL),
  );
  const schedule = { gapMs: SLOW_JOB_INTERVALS * intervalMs, backoff: 0, forMs: Number.MAX_SAFE_INTEGER };
  // Only new totals can show anything new.
  const totalled = { ...service, lastSerial: service.totalledSerial };
  const isDue = live.length > 0 && (await claimCheck(sql, totalled, 'jvms', nowMs, schedule));
  if (isDue)
    for (const group of live.sort((a, b) => byPrecedence(a.type, b.type))) await check(inspection, group, range);

  // Only a check can tell that a JVM is like its peers, or a worker's outage would end its finding and repeat it.
  const lasting = isDue ? await listLasting(sql, service.id) : inspection.lasting;
  const quietMs = Math.max(LOOK_BACK_MS, (QUIET_CHECKS + 0.5) * SLOW_JOB_INTERVALS * intervalMs);
  for (const { id, seenMs, detail } of lastingOf({ ...inspection, lasting }, 'outlier')) {
    // One that is gone still has profiles in the range of the next checks, and must not be found anew.
    const isGone = await hasStopped(inspection, detail.comparison.query);
    if (isGone || (isDue && nowMs > seenMs + quietMs))
      await endFinding(sql, service.id, id, nowMs, { canRecur: !isGone });
  }
}
