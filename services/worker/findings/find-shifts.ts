import type { DetailOf } from '../../../profile/findings/findings.ts';
import {
  BASE_MINUTES,
  CHECKED_MINUTES,
  comparableMinutes,
  findStep,
  hasMoved,
  hasRecovered,
  LATEST_MINUTES,
  type Minutes,
  medianIn,
  type Step,
} from '../../../profile/findings/shifts.ts';
import { ENVIRONMENT_LABEL, INSTANCE_LABEL, labelValue, VERSION_LABEL } from '../../../profile/labels.ts';
import { groupBy } from '../../../profile/lists.ts';
import { profileType } from '../../../profile/profile-types.ts';
import { parseQuery } from '../../../profile/selector.ts';
import { type SignalName, signalOf } from '../../../profile/signals.ts';
import { DAY_MS, floorTo, formatTime, MINUTE_MS, type TimeRange } from '../../../profile/time.ts';
import type { Series } from '../../../store/catalog.ts';
import { claimCheck, endFinding, listLasting, readFinding, subjectOf } from '../../../store/compare/stored-findings.ts';
import { changeTimesMs } from '../../../store/control/changes.ts';
import { select } from '../../../store/selection/selection.ts';
import { hasStopped, type Inspection, lastingOf, measureOf, RECENT_MS, report } from './detector.ts';
import { cohortOf, type Evidence, examine, WATCHED_TYPES } from './examine.ts';
import { releaseSubject } from './find-releases.ts';
import { formatValue, MEASURES, type Measure, Stretch } from './measures.ts';

/** Five minutes by default, so that a rise lies in the gap of two checks. */
const CHECK_INTERVALS = 10;
const FALSE_RATE = 0.0001;
/** Of a function, as a share of its type's total, and as a ratio to its own cost. */
const LEAST_RISE = 0.1;
const LEAST_RATIO = 1.2;
/** The JIT and caches take this long to settle. */
const YOUNG_MS = 10 * MINUTE_MS;
/** Effects that begin within this of each other are one incident. */
const SAME_INCIDENT_MS = 20 * MINUTE_MS;
const RECOVERY_MINUTES = 7;
/** When all code gets slower, none stands in for traffic. */
const UNKNOWN_LOAD = 1;
const OF_A_LEAK = /^(live|heap_|resident_|gc_|safepoint)/;

interface Check {
  inspection: Inspection;
  stretch: Stretch;
  minutes: Minutes;
  base: TimeRange;
  latest: TimeRange;
}

interface Effect extends Step, Omit<Evidence, 'requestRatio'> {
  measure: Measure;
}

/** The last minutes whose windows have all arrived. */
function lastMinutes(inspection: Inspection, env: string, count: number): Stretch {
  const toMs = floorTo(inspection.nowMs - MINUTE_MS / 2, MINUTE_MS);
  return new Stretch(inspection, env, { fromMs: toMs - count * MINUTE_MS, toMs });
}

/** CPU time stands in for traffic, since it follows the mix of requests as well as their number. */
function loadsBeside(cpu: number[], culprit: number[] = []): number[] {
  return cpu.map((total, minute) => Math.max(total - (culprit[minute] ?? 0), total / 20));
}

/** A function that a comparison blames, if its own series shows that the rise lasts. */
async function functionEffect(check: Check, measure: Measure, totals: number[], loads: number[]) {
  const { inspection, stretch, minutes } = check;
  const { name: type, unit } = measure;
  const evidence = await examine(inspection, {
    group: { type, unit },
    base: await cohortOf(inspection, type, stretch.matchers, check.base),
    query: await cohortOf(inspection, type, stretch.matchers, check.latest),
    falseRate: FALSE_RATE,
    leastRise: LEAST_RISE,
  });
  if (!evidence) return undefined;
  const { requestRatio, ...rest } = evidence;
  const values = await stretch.weights(type, evidence.culprit);
  const usual = medianIn(totals, minutes.base);
  const threshold = {
    ...measure.threshold,
    ratio: measure.threshold.follows === 'linearly' ? LEAST_RATIO : measure.threshold.ratio,
    rise: Math.max(LEAST_RISE * usual, measure.threshold.rise / 5),
  };
  let others = type === 'cpu' ? loadsBeside(totals, values) : loads;
  const step = findStep(values, others, minutes, threshold);
  if (step) return { ...rest, ...step, measure, loads: others };
  if (type !== 'cpu' || !requestRatio) return undefined;
  // Other code may have got slower too. Counted requests then tell whether there is more traffic.
  if (medianIn(totals, minutes.latest) / usual / requestRatio > 1.1) return undefined;
  others = totals.map(() => UNKNOWN_LOAD);
  const ofAll = findStep(totals, others, minutes, threshold) && findStep(values, others, minutes, threshold);
  return ofAll && { ...rest, ...ofAll, measure, loads: others };
}

/** The function of the service's own code whose weight rose the most. */
async function culpritOf({ inspection, stretch, base, latest }: Check, { name, threshold }: Measure): Promise<string> {
  const ratesIn = async (range: TimeRange): Promise<Map<string, number>> => {
    const selection = await select(inspection.reader, { ...stretch.selector(name, range), own: true });
    const spanMs = threshold.isLevel ? 1 : range.toMs - range.fromMs;
    return new Map((await selection.functions()).rows.map((row) => [row.name, row.self / spanMs]));
  };
  const [before, after] = [await ratesIn(base), await ratesIn(latest)];
  const rises = Array.from(after, ([culprit, rate]) => ({ culprit, rise: rate - (before.get(culprit) ?? 0) }));
  const culprit = rises.sort((a, b) => b.rise - a.rise)[0]?.culprit ?? '';
  // A marker, such as [unsampled], leads to no code.
  return culprit.startsWith('[') ? '' : culprit;
}

/** A signal, or all of a type. No comparison judges a type that had next to no samples, or only one function. */
async function wholeEffect(check: Check, measure: Measure, values: number[], loads: number[]) {
  const { inspection, stretch, minutes, base, latest } = check;
  const { name, isSignal } = measure;
  const step = findStep(values, loads, minutes, measure.threshold);
  if (!step) return undefined;
  const type = isSignal ? 'cpu' : name;
  if (!isSignal && profileType(type).isSparse) {
    // It may only have been switched on.
    const isNew = stretch.groupsOf(type).every(({ firstMs }) => firstMs > base.fromMs);
    if (isNew && !profileType(type).canBeZero) return undefined;
    if ((await changeTimesMs(inspection.reader.sql, { fromMs: base.fromMs, toMs: latest.toMs })).length > 0)
      return undefined;
  }
  const culprit = isSignal ? '' : await culpritOf(check, measure);
  const [from, to] = [step.before, step.after].map(({ value }) => formatValue(measure, value));
  const what = isSignal ? signalOf(name as SignalName).title : `Its ${name}`;
  const cost = `${what} rose from ${from} to ${to} for each JVM${culprit && `, most of all in ${culprit}`}.`;
  const earlier = stretch.selector(type, base);
  const comparison = {
    ...stretch.selector(type, latest),
    base: earlier.query,
    baseFrom: earlier.from,
    baseTo: earlier.to,
  };
  const change = (step.after.value - step.before.value) / Math.max(step.before.value, measure.threshold.rise);
  // Its end is judged by the culprit's weight, as that of any other is.
  const own = culprit && (await stretch.weights(type, culprit));
  if (own) [step.before.value, step.after.value] = [medianIn(own, minutes.base), medianIn(own, minutes.latest)];
  return { ...step, measure, type, culprit, change, comparison, cost };
}

/** All that has risen, in the order of `MEASURES`. */
async function effectsOf(check: Check, cpu: number[]): Promise<Effect[]> {
  const { stretch, minutes } = check;
  const effects: Effect[] = [];
  let loads = cpu;
  for (const measure of MEASURES) {
    const { name, isSignal } = measure;
    if (!isSignal && stretch.groupsOf(name).length === 0) continue;
    const values = name === 'cpu' ? cpu : await stretch.values(measure);
    if ([...minutes.base, ...minutes.latest].some((minute) => Number.isNaN(values[minute]))) continue;
    const isCompared = WATCHED_TYPES.includes(name) && (hasMoved(values, minutes) || hasMoved(cpu, minutes));
    const found = isCompared && (await functionEffect(check, measure, values, loads));
    if (found) {
      const { loads: others, ...effect } = found;
      effects.push(effect);
      loads = others;
      continue;
    }
    const whole = await wholeEffect(check, measure, values, loads);
    if (whole) effects.push(whole);
  }
  return effects;
}

/** The version that has taken over a tenth or more of the JVMs, and the one that has lost the most. */
function releaseBetween(before: Series[], after: Series[]): { version: string; previous: string } | undefined {
  const versionOf = ({ labels }: Series): string => labelValue(labels, VERSION_LABEL);
  const [had, has] = [groupBy(before, versionOf), groupBy(after, versionOf)];
  const gainOf = (version: string): number =>
    (has.get(version)?.length ?? 0) / after.length - (had.get(version)?.length ?? 0) / before.length;
  const versions = [...had.keys(), ...has.keys()].sort((a, b) => gainOf(b) - gainOf(a));
  return gainOf(versions[0]) >= 0.1 ? { version: versions[0], previous: versions[versions.length - 1] } : undefined;
}

/** The subject of a finding that these effects are part of. */
async function incidentOf(inspection: Inspection, env: string, jvms: Series[], sinceMs: number, lead: string) {
  const lasting = await listLasting(inspection.reader.sql, inspection.service.id);
  const instances = new Set(jvms.map(({ labels }) => labelValue(labels, INSTANCE_LABEL)));
  return lasting.find(({ detail, foundMs }) => {
    if (detail.kind === 'shift') return detail.env === env && Math.abs(detail.sinceMs - sinceMs) <= SAME_INCIDENT_MS;
    if (detail.kind === 'leak') return OF_A_LEAK.test(lead);
    if (detail.kind === 'release' || foundMs < sinceMs - MINUTE_MS) return false;
    // One odd or stuck JVM moves the mean of all in its environment.
    const { matchers } = parseQuery((detail.kind === 'outlier' ? detail.comparison : detail.evidence).query);
    return matchers.some(({ label, value }) => label === INSTANCE_LABEL && instances.has(value));
  })?.subject;
}

/** A finding that has ended tells no one of a rise that began after it was found, so that gets a subject of its own. */
async function currentSubject(inspection: Inspection, subject: string, sinceMs: number): Promise<string> {
  const earlier = await readFinding(inspection.reader.sql, inspection.service.id, subject);
  const isPast = earlier && earlier.foundMs < sinceMs && !inspection.lasting.some(({ id }) => id === earlier.id);
  return isPast ? currentSubject(inspection, subjectOf(subject), sinceMs) : subject;
}

async function checkEnvironment(inspection: Inspection, env: string): Promise<void> {
  const stretch = lastMinutes(inspection, env, CHECKED_MINUTES);
  const { startsMs } = stretch;
  const [jvms, cpu] = [await stretch.jvms('cpu'), await stretch.weights('cpu')];
  const minutes = comparableMinutes(
    jvms.map((all, minute) => {
      const young = all.filter(({ runStartMs, firstMs }) => (runStartMs ?? firstMs) > startsMs[minute] - YOUNG_MS);
      return cpu[minute] > 0 ? young.length / all.length : Number.NaN;
    }),
  );
  if (!minutes) return;
  const rangeOf = (some: number[]): TimeRange => ({
    fromMs: startsMs[some[0]],
    toMs: startsMs[some[some.length - 1]] + MINUTE_MS,
  });
  const base = rangeOf(minutes.base.slice(-BASE_MINUTES / 2));
  const found = await effectsOf({ inspection, stretch, minutes, base, latest: rangeOf(minutes.latest) }, cpu);
  if (found.length === 0) return;

  const { measure, cost, firstMinute, before, after, ...rise } = found[0];
  const effects = found.map((effect) => ({ name: effect.measure.name, sentence: effect.cost }));
  const detail = { ...rise, effects, signal: measure.isSignal ? measure.name : undefined };
  const [{ name }, place] = [inspection.service, env && ` in ${env}`];
  const sinceMs = startsMs[firstMinute];
  const release = releaseBetween(jvms[minutes.base[minutes.base.length >> 1]], jvms[CHECKED_MINUTES - LATEST_MINUTES]);
  if (release) {
    const [newer, older] = [release.version || 'with no version', release.previous || 'it did with no version'];
    const sentence = `${name} ${newer}${place} costs more than ${older}: ${cost}`;
    const ofVersion = (query: string, version: string): string =>
      query.replace(/}$/, () => `, ${VERSION_LABEL}=${JSON.stringify(version)}}`);
    const { query, base: baseQuery } = rise.comparison;
    const sides = { query: ofVersion(query, release.version), base: ofVersion(baseQuery, release.previous) };
    const comparison = { ...rise.comparison, ...sides };
    return report(inspection, await currentSubject(inspection, releaseSubject(env, release.version), sinceMs), {
      kind: 'release',
      ...detail,
      sentence,
      comparison,
      env,
      before,
      after,
    });
  }
  const subject =
    (await incidentOf(inspection, env, jvms.slice(firstMinute).flat(), sinceMs, measure.name)) ??
    subjectOf('shift', env, String(sinceMs));
  const sentence = `${name}${place} changed at about ${formatTime(sinceMs)}, with no release: ${cost}`;
  await report(inspection, subject, { kind: 'shift', ...detail, sentence, env, sinceMs, before, after });
}

async function isBackToUsual(inspection: Inspection, shift: DetailOf<'shift' | 'release'>): Promise<boolean> {
  const { env = '', before, after } = shift;
  const measure = MEASURES.find(({ name }) => name === measureOf(shift));
  if (!measure || !before || !after) return false;
  const stretch = lastMinutes(inspection, env, RECOVERY_MINUTES);
  const [cpu, values] = [await stretch.weights('cpu'), await stretch.values(measure, shift.culprit || undefined)];
  const loads =
    after.load === UNKNOWN_LOAD ? cpu.map(() => UNKNOWN_LOAD) : loadsBeside(cpu, measure.name === 'cpu' ? values : []);
  const recovered = values.filter(
    (value, minute) =>
      cpu[minute] > 0 &&
      hasRecovered({ before, after }, { value, load: loads[minute] }, Boolean(measure.threshold.isLevel)),
  );
  return recovered.length >= RECOVERY_MINUTES - 1;
}

/** Looks for a lasting rise of any type or signal in each environment. After a day, a rise is the new normal. */
export async function watchShifts(inspection: Inspection): Promise<void> {
  const { reader, service, groups, nowMs, intervalMs } = inspection;
  const schedule = { gapMs: (CHECK_INTERVALS - 0.5) * intervalMs, backoff: 0, forMs: Number.MAX_SAFE_INTEGER };
  const isDue = await claimCheck(reader.sql, service, 'shifts', nowMs, schedule);
  for (const { id, foundMs, detail } of lastingOf(inspection, 'shift')) {
    const isOver = nowMs > foundMs + DAY_MS || (await hasStopped(inspection, detail.comparison.query));
    if (isOver || (isDue && (await isBackToUsual(inspection, detail))))
      await endFinding(reader.sql, service.id, id, nowMs);
  }
  if (!isDue) return;
  for (const { id, detail } of lastingOf(inspection, 'release'))
    if (await isBackToUsual(inspection, detail)) await endFinding(reader.sql, service.id, id, nowMs);
  // Where `env` has become a label of single JVMs, groups do not tell environments apart.
  const live = groups.filter(
    ({ type, lastMs, instanceLabels }) =>
      type === 'cpu' && lastMs > nowMs - RECENT_MS && !instanceLabels.includes(ENVIRONMENT_LABEL),
  );
  for (const env of new Set(live.map(({ labels }) => labelValue(labels, ENVIRONMENT_LABEL))))
    await checkEnvironment(inspection, env);
}
