import { type Release, releasesOf, type VersionLife } from '../../../profile/compare/releases.ts';
import { ENVIRONMENT_LABEL, type Labels, labelValue, MODE_LABEL, VERSION_LABEL } from '../../../profile/labels.ts';
import { groupBy } from '../../../profile/lists.ts';
import { DAY_MS, HOUR_MS } from '../../../profile/time.ts';
import { type Group, listSeries } from '../../../store/catalog.ts';
import { claimLook, insertFinding, reportedSubjects, subjectOf } from '../../../store/compare/findings.ts';
import { listVersionLives } from '../../../store/compare/versions.ts';
import { examine, type Look, matchersOf, type Party } from './examine.ts';

/** A release is looked at a dozen times or so, each a chance to be wrong. */
const FALSE_RATE = 0.001;
const LEAST_RISE = 0.01;
const WATCH_MS = 3 * HOUR_MS;
const MAX_SERIES = 20_000;

/** The last hour that a version ran before `untilMs`. */
async function partyOf({ sql, service }: Look, groups: Group[], life: VersionLife, untilMs: number): Promise<Party> {
  const toMs = Math.min(life.lastMs, untilMs);
  const range = { fromMs: Math.max(life.firstMs, toMs - HOUR_MS, service.windowsFromMs), toMs };
  const wanted: Labels = { [ENVIRONMENT_LABEL]: life.env, [VERSION_LABEL]: life.version };
  const agrees = (labels: Labels, except: string[] = []): boolean =>
    Object.entries(wanted).every(([name, value]) => except.includes(name) || labelValue(labels, name) === value);
  const chosen = groups.filter(({ labels, instanceLabels }) => agrees(labels, instanceLabels));
  const series = range.fromMs < range.toMs ? await listSeries(sql, chosen, range, MAX_SERIES) : [];
  return { matchers: matchersOf(wanted), series: series.filter(({ labels }) => agrees(labels)), range };
}

/** If some JVMs fell back to another sampling mode, keeps on both sides the mode that most of the new ones have. */
function inOneMode(parties: Party[]): Party[] {
  const modeOf = ({ labels }: { labels: Labels }): string => labelValue(labels, MODE_LABEL);
  if (new Set(parties.flatMap(({ series }) => series.map(modeOf))).size <= 1) return parties;
  const [[mode] = ['']] = [...groupBy(parties[1].series, modeOf)].sort((a, b) => b[1].length - a[1].length);
  return parties.map(({ matchers, series, range }) => ({
    matchers: [...matchers, ...matchersOf({ [MODE_LABEL]: mode })],
    series: series.filter((one) => modeOf(one) === mode),
    range,
  }));
}

async function lookAt(look: Look, groups: Group[], release: Release, subject: string): Promise<void> {
  const { service, nowMs } = look;
  const newer = await partyOf(look, groups, release, nowMs);
  const [base, query] = inOneMode([await partyOf(look, groups, release.previous, newer.range.toMs), newer]);
  const evidence = await examine(look, {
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
  await insertFinding(look.sql, service.id, subject, { kind: 'release', sentence, ...detail }, nowMs);
}

/** Compares each new version with the one before it, at ever longer gaps, until it finds something or three hours pass. */
export async function watchReleases(look: Look, groups: Group[], intervalMs: number): Promise<void> {
  const { sql, service, nowMs } = look;
  const lives = await listVersionLives(sql, [service.id], [...new Set(groups.map(({ type }) => type))]);
  const releases = releasesOf(lives).filter(({ firstMs }) => firstMs > nowMs - DAY_MS);
  if (releases.length === 0) return;
  const subjects = releases.map(({ type, env, version }) => subjectOf('release', type, env, version));
  const reported = await reportedSubjects(sql, service.id, subjects);
  for (const [index, release] of releases.entries()) {
    const subject = subjects[index];
    if (reported.has(subject)) continue;
    if (!(await claimLook(sql, service, subject, nowMs, { gapMs: intervalMs / 2, backoff: 0.4, forMs: WATCH_MS })))
      continue;
    await lookAt(
      look,
      groups.filter(({ type }) => type === release.type),
      release,
      subject,
    );
  }
}
