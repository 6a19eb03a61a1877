import type { DetailOf } from '../../../profile/findings/findings.ts';
import type { Frame, NamedTree } from '../../../profile/frame-table.ts';
import { INSTANCE_LABEL, labelValue, SERVICE_LABEL } from '../../../profile/labels.ts';
import { type FrameKind, isTag, sum, tagValue } from '../../../profile/model.ts';
import { originOf } from '../../../profile/packages.ts';
import { queryOf } from '../../../profile/selector.ts';
import { DAY_MS, joined, MINUTE_MS } from '../../../profile/time.ts';
import { listGroups, listSeries, type Series } from '../../../store/catalog.ts';
import { fromAnsweringNodes } from '../../../store/citus/nodes.ts';
import { endFinding, insertFinding, reportedSubjects, subjectOf } from '../../../store/compare/stored-findings.ts';
import type { Queries } from '../../../store/database.ts';
import { select } from '../../../store/selection/selection.ts';
import { listWindows } from '../../../store/windows.ts';
import { hasStopped, type Inspection, lastingOf } from './detector.ts';

/** The agent writes a window of this type for each deadlock, with one sample for each of its threads. */
const TYPE = 'deadlock';
/** It writes them about a second apart at least. */
const SPACING_MS = 500;
const MAX_LOOKED_AT = 5000;
const MAX_A_ROUND = 50;
/** These keep a finding small enough for a list and a webhook. Its link leads to the whole stacks. */
const MAX_STACKS = 8;
const MAX_FRAMES = 64;

type Threads = DetailOf<'deadlock'>['threads'];

/** The deepest frame of the service's own code or, failing that, of a library's. */
function culpritOf(frames: Frame[]): Frame {
  const deepest = (wanted: string): Frame | undefined =>
    frames.find(({ name, kind }) => originOf(name, kind, []) === wanted);
  return deepest('own') ?? deepest('third-party') ?? frames[0];
}

/** Those with own code come first. */
function threadsOf({ tree, table }: NamedTree): Threads {
  const threads = Array.from(tree.stacks(), ([path, count]) => {
    const all = path.map((key) => table.frames[key]);
    const tag = (wanted: FrameKind): string => {
      const frame = all.find(({ kind }) => kind === wanted);
      return frame ? tagValue(frame) : '';
    };
    const code = all.filter(({ kind }) => !isTag(kind));
    const culprit = culpritOf(code);
    const frames = code.slice(0, MAX_FRAMES).map(({ name, file, line }) => ({ name, file, line }));
    const isOwn = originOf(culprit.name, culprit.kind, []) === 'own';
    const thread = { pool: tag('thread'), count, lockClass: tag('class'), culprit: culprit.name, line: culprit.line };
    return { isOwn, thread: { ...thread, frames, omittedFrames: code.length - frames.length } };
  });
  threads.sort((a, b) => Number(b.isOwn) - Number(a.isOwn) || a.thread.culprit.localeCompare(b.thread.culprit));
  return threads.map(({ thread }) => thread);
}

function clauseOf({ pool, count, lockClass, culprit, line }: Threads[number]): string {
  const who = count > 1 ? `${count} threads${pool && ` of ${pool}`} wait` : `${pool || 'a thread'} waits`;
  const lock = lockClass.replace(/^java\.util\.concurrent\.locks\./, '') || 'a monitor';
  return `${who} for ${lock} in ${culprit}${line > 0 ? `, line ${line}` : ''}`;
}

async function report({ reader, service, nowMs }: Inspection, series: Series, atMs: number, subject: string) {
  const instance = labelValue(series.labels, INSTANCE_LABEL);
  const query = queryOf(TYPE, { [SERVICE_LABEL]: service.name, [INSTANCE_LABEL]: instance });
  const evidence = { query, from: String(atMs), to: String(atMs + SPACING_MS) };
  const selection = await select(reader, evidence, { needs: { groups: 'windows' } });
  const all = threadsOf(await selection.tree({ detail: 'close', lines: true, tags: 'all' }));
  if (all.length === 0) return;
  const threads = all.slice(0, MAX_STACKS);
  const place = labelValue(series.labels, 'pod') || labelValue(series.labels, 'host');
  const jvm = `the JVM ${instance} of ${service.name}${place && ` on ${place}`}`;
  const clauses = threads.slice(0, 3).map(clauseOf).join('; ') + (all.length > 3 ? '; and more' : '');
  const sentence = `${sum(all.map(({ count }) => count))} threads are in a deadlock in ${jvm}: ${clauses}.`;
  const detail = { type: 'lock', sentence, culprit: threads[0].culprit, instance, atMs, threads, evidence };
  await insertFinding(reader.sql, service.id, subject, { kind: 'deadlock', ...detail }, nowMs);
}

/** Reports each deadlock that an agent has seen in the last day. It ends with its JVM. */
export async function watchDeadlocks(inspection: Inspection): Promise<void> {
  const { reader, service, groups, nowMs } = inspection;
  for (const { id, detail } of lastingOf(inspection, 'deadlock'))
    if (await hasStopped(inspection, detail.evidence.query)) await endFinding(reader.sql, service.id, id, nowMs);
  const lately = { fromMs: nowMs - DAY_MS, toMs: nowMs + DAY_MS };
  const recent = groups.filter(({ type, lastMs }) => type === TYPE && lastMs > lately.fromMs);
  const all = await listSeries(reader.sql, recent, lately, MAX_LOOKED_AT);
  const seriesById = new Map(all.map((series) => [series.id, series]));
  const lives = joined(all.map(({ firstMs, lastMs }) => ({ fromMs: Math.max(firstMs, lately.fromMs), toMs: lastMs })));
  const owners = { groupIds: recent.map(({ id }) => id) };
  let reports = 0;
  for (const range of lives.reverse()) {
    const filter = { serviceId: service.id, throughSerial: service.lastSerial, range, owners };
    const windows = await listWindows(reader.sql, filter, MAX_LOOKED_AT);
    const subjects = windows.map(({ seriesId, startMs }) => subjectOf(TYPE, String(seriesId), String(startMs)));
    const reported = await reportedSubjects(reader.sql, service.id, subjects);
    for (const [index, { seriesId, startMs }] of windows.entries()) {
      const series = seriesById.get(seriesId);
      if (!series || reported.has(subjects[index])) continue;
      if (++reports > MAX_A_ROUND) return;
      await report(inspection, series, startMs, subjects[index]);
    }
  }
}

/** The services whose findings should not wait for their turn. */
export async function newlyDeadlockedServiceIds(sql: Queries, nowMs: number): Promise<Set<number>> {
  const groups = await fromAnsweringNodes(sql, (limit) => listGroups(sql, { type: TYPE }, limit));
  return new Set(groups.filter(({ lastMs }) => lastMs > nowMs - MINUTE_MS).map(({ serviceId }) => serviceId));
}
