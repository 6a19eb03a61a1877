import { type Release, releasesOf, type VersionLife } from '../../../profile/compare/releases.ts';
import type { DetailOf } from '../../../profile/findings/findings.ts';
import { ENVIRONMENT_LABEL, type Labels, labelValue, MODE_LABEL, VERSION_LABEL } from '../../../profile/labels.ts';
import { groupBy } from '../../../profile/lists.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../../profile/time.ts';
import type { Group } from '../../../store/catalog.ts';
import {
  claimCheck,
  endFinding,
  readFinding,
  reportedSubjects,
  subjectOf,
} from '../../../store/compare/stored-findings.ts';
import { listVersionLives } from '../../../store/compare/versions.ts';
import { SLOW_JOB_INTERVALS } from '../jobs.ts';
import { byPrecedence, hasEffect, hasStopped, type Inspection, lastingOf, report } from './detector.ts';
import { type Cohort, cohortOf, examine, matchersOf, riseOf, selectCohort, watchedGroups } from './examine.ts';

/** A release is checked a dozen times or so, each a chance to be wrong. */
const FALSE_RATE = 0.001;
const LEAST_RISE = 0.01;
const WATCH_MS = 3 * HOUR_MS;
const RECOVERY_MS = 15 * MINUTE_MS;

/** The last hour that a version ran before `untilMs`. */
function lastHourOf(inspection: Inspection, life: VersionLife, untilMs: number, more: Labels): Promise<Cohort> {
  const toMs = Math.min(life.lastMs, untilMs);
  const range = { fromMs: Math.max(life.firstMs, toMs - HOUR_MS, inspection.service.windowsFromMs), toMs };
  const labels = { [ENVIRONMENT_LABEL]: life.env, [VERSION_LABEL]: life.version, ...more };
  return cohortOf(inspection, life.type, matchersOf(labels), range);
}

/** If some JVMs fell back to another sampling mode, both sides keep only the mode that most of the new ones have. */
async function cohortsOf(inspection: Inspection, release: Release, more: Labels = {}): Promise<Cohort[]> {
  const newer = await lastHourOf(inspection, release, inspection.nowMs, more);
  const older = await lastHourOf(inspection, release.previous, newer.range.toMs, more);
  const modeOf = ({ labels }: { labels: Labels }): string => labelValue(labels, MODE_LABEL);
  if (new Set([...older.series, ...newer.series].map(modeOf)).size <= 1) return [older, newer];
  const [[mode] = ['']] = [...groupBy(newer.series, modeOf)].sort((a, b) => b[1].length - a[1].length);
  return cohortsOf(inspection, release, { [MODE_LABEL]: mode });
}

export function releaseSubject(env: string, version: string): string {
  return subjectOf('release', env, version);
}

async function check(inspection: Inspection, group: Group, release: Release, subject: string): Promise<void> {
  const [base, query] = await cohortsOf(inspection, release);
  const evidence = await examine(inspection, { group, base, query, falseRate: FALSE_RATE, leastRise: LEAST_RISE });
  if (!evidence) return;
  const place = release.env && ` in ${release.env}`;
  const lead = `${inspection.service.name} ${release.version}${place} costs more than ${release.previous.version}`;
  await report(inspection, subject, { kind: 'release', ...riseOf(evidence, lead) });
}

/**
 * Whether the culprit has lost two thirds of its rise since it was found, and no more than a third is left against the
 * older version. To find no rise is not enough: there may only be too little traffic to tell.
 */
async function isMended(inspection: Inspection, { type, culprit, change, comparison }: DetailOf<'release'>) {
  const group = watchedGroups(inspection).find((one) => one.type === type);
  const lately = { fromMs: inspection.nowMs - RECOVERY_MS, toMs: inspection.nowMs };
  const { query, from, to, base, baseFrom, baseTo } = comparison;
  if (!group || lately.fromMs < Number(to)) return false;
  const now = await selectCohort(inspection, query, lately);
  const found = await selectCohort(inspection, query, { fromMs: Number(from), toMs: Number(to) });
  const question = { group, falseRate: FALSE_RATE, leastRise: change / 3 };
  const fall = await examine(inspection, { ...question, base: now, query: found, suspect: culprit });
  if (!fall || fall.change < (2 * change) / 3) return false;
  const older = await selectCohort(inspection, base, { fromMs: Number(baseFrom), toMs: Number(baseTo) });
  return !(await examine(inspection, { ...question, base: older, query: now }));
}

/**
 * Compares each new version with the one before it, in each type, at ever longer gaps for three hours. The finding ends
 * when its cost is gone, or the version no longer runs or has been the normal for a day.
 */
export async function watchReleases(inspection: Inspection): Promise<void> {
  const { service, nowMs, intervalMs } = inspection;
  const groups = watchedGroups(inspection);
  const { sql } = inspection.reader;
  const slowly = { gapMs: SLOW_JOB_INTERVALS * intervalMs, backoff: 0, forMs: DAY_MS };
  for (const { id, foundMs, detail } of lastingOf(inspection, 'release')) {
    const isOver = nowMs > foundMs + DAY_MS || (await hasStopped(inspection, detail.comparison.query));
    const isDue = !isOver && !detail.before && (await claimCheck(sql, service, `end of ${id}`, nowMs, slowly));
    if (isOver || (isDue && (await isMended(inspection, detail)))) await endFinding(sql, service.id, id, nowMs);
  }
  const lives = await listVersionLives(sql, [service.id], [...new Set(groups.map(({ type }) => type))]);
  const recent = releasesOf(lives).filter(({ firstMs }) => firstMs > nowMs - DAY_MS);
  const schedule = { gapMs: intervalMs / 2, backoff: 0.4, forMs: WATCH_MS };
  for (const [subject, releases] of groupBy(recent, ({ env, version }) => releaseSubject(env, version))) {
    if (!(await claimCheck(sql, service, subject, nowMs, schedule))) continue;
    // Release 0.1.0 stored a finding for each type.
    const typedSubjects = releases.map(({ type, env, version }) => subjectOf('release', type, env, version));
    if ((await reportedSubjects(sql, service.id, typedSubjects)).size > 0) continue;
    const earlier = await readFinding(sql, service.id, subject);
    for (const release of releases.sort((a, b) => byPrecedence(a.type, b.type))) {
      const group = groups.find(({ type }) => type === release.type);
      if (group && !(earlier && hasEffect(earlier.detail, release.type)))
        await check(inspection, group, release, subject);
    }
  }
}
