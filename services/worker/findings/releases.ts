import { type Release, releasesOf, type VersionLife } from '../../../profile/compare/releases.ts';
import { ENVIRONMENT_LABEL, type Labels, labelValue, MODE_LABEL, VERSION_LABEL } from '../../../profile/labels.ts';
import { groupBy } from '../../../profile/lists.ts';
import { DAY_MS, HOUR_MS } from '../../../profile/time.ts';
import type { Group } from '../../../store/catalog.ts';
import { claimCheck, insertFinding, reportedSubjects, subjectOf } from '../../../store/compare/findings.ts';
import { listVersionLives } from '../../../store/compare/versions.ts';
import type { Inspection } from './detector.ts';
import { type Cohort, cohortOf, examine, matchersOf, watchedGroups } from './examine.ts';

/** A release is checked a dozen times or so, each a chance to be wrong. */
const FALSE_RATE = 0.001;
const LEAST_RISE = 0.01;
const WATCH_MS = 3 * HOUR_MS;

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

async function check(inspection: Inspection, groups: Group[], release: Release, subject: string): Promise<void> {
  const { service, nowMs } = inspection;
  const [base, query] = await cohortsOf(inspection, release);
  const evidence = await examine(inspection, {
    group: groups[0],
    base,
    query,
    falseRate: FALSE_RATE,
    leastRise: LEAST_RISE,
  });
  if (!evidence) return;
  const { cost, ...detail } = evidence;
  const place = release.env && ` in ${release.env}`;
  const sentence = `${service.name} ${release.version}${place} costs more than ${release.previous.version}: ${cost}`;
  await insertFinding(inspection.reader.sql, service.id, subject, { kind: 'release', sentence, ...detail }, nowMs);
}

/** Compares each new version with the one before it, at ever longer gaps, until it finds something or three hours pass. */
export async function watchReleases(inspection: Inspection): Promise<void> {
  const { service, nowMs, intervalMs } = inspection;
  const groups = watchedGroups(inspection);
  const { sql } = inspection.reader;
  const lives = await listVersionLives(sql, [service.id], [...new Set(groups.map(({ type }) => type))]);
  const releases = releasesOf(lives).filter(({ firstMs }) => firstMs > nowMs - DAY_MS);
  if (releases.length === 0) return;
  const subjects = releases.map(({ type, env, version }) => subjectOf('release', type, env, version));
  const reported = await reportedSubjects(sql, service.id, subjects);
  for (const [index, release] of releases.entries()) {
    const subject = subjects[index];
    if (reported.has(subject)) continue;
    if (!(await claimCheck(sql, service, subject, nowMs, { gapMs: intervalMs / 2, backoff: 0.4, forMs: WATCH_MS })))
      continue;
    await check(
      inspection,
      groups.filter(({ type }) => type === release.type),
      release,
      subject,
    );
  }
}
