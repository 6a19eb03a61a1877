import { releasesOf } from '../../../profile/compare/releases.ts';
import { EXIT_CAUSES, EXITS_TYPE, isExitCause } from '../../../profile/exit-causes.ts';
import {
  ENVIRONMENT_LABEL,
  INSTANCE_LABEL,
  type Labels,
  labelValue,
  SERVICE_LABEL,
  VERSION_LABEL,
} from '../../../profile/labels.ts';
import { groupBy } from '../../../profile/lists.ts';
import { type Matcher, matchesAll, parseQuery, queryOf } from '../../../profile/selector.ts';
import { TAGS } from '../../../profile/tags.ts';
import { floorTo, formatTime, HOUR_MS, MINUTE_MS, parseRange, type TimeRange } from '../../../profile/time.ts';
import { type Group, listGroups, listLabelSets } from '../../../store/catalog.ts';
import { listVersionLives } from '../../../store/compare/versions.ts';
import { type JvmEvent, listExits, listStarts, STARTS_TYPE } from '../../../store/jvm-events.ts';
import { listNotes } from '../../../store/notes.ts';
import { narrowedTo, visibleServices } from '../../../store/selection/match.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { Mark, MarkedEvent, MarksAnswer, MarksQuery } from '../api/marks-schema.ts';

/** Of each kind. */
const MAX_EVENTS = 20_000;
/** How much of a JVM's life the link of its start or exit shows. */
const LINKED_MS = 15 * MINUTE_MS;

type Event = MarkedEvent & Pick<Mark, 'kind' | 'cause'>;

/** What a query picks, whatever its type. */
interface Subject {
  reader: Reader;
  /** By id. */
  serviceNames: Map<number, string>;
  /** Those on labels other than the service. */
  matchers: Matcher[];
  range: TimeRange;
  warnings: string[];
}

function pathOf(page: string, parameters: Record<string, string | number>): string {
  const pairs = Object.entries(parameters).map(([name, value]): [string, string] => [name, String(value)]);
  return `${page}?${new URLSearchParams(pairs)}`;
}

/** Whether these labels agree with the selector, which may name others too. */
function agrees({ matchers }: Subject, labels: Labels): boolean {
  return matchers.every(({ label, matches }) => !Object.hasOwn(labels, label) || matches(labels[label]));
}

async function groupsOf(subject: Subject, type: string): Promise<Group[]> {
  const { reader, serviceNames, range } = subject;
  return (await listGroups(reader.sql, { type }, [...serviceNames.values()])).filter(
    ({ lastMs, labels }) => lastMs > range.fromMs && agrees(subject, labels),
  );
}

function warnIfCut({ warnings }: Subject, newestFirst: { atMs: number }[], what: string): void {
  if (newestFirst.length < MAX_EVENTS) return;
  const since = formatTime(newestFirst[MAX_EVENTS - 1].atMs);
  warnings.push(`There are too many ${what} to read, so those before ${since} are left out. Shorten the range.`);
}

/** The events of the selected JVMs, with the names that their sentences and links need. */
function ofSelectedJvms({ serviceNames, matchers }: Subject, events: JvmEvent[]) {
  const onLabels = (labels: Labels): Matcher[] =>
    matchers.filter(({ label }) => Object.hasOwn(labels, label) || !TAGS.some(({ name }) => name === label));
  return events
    .filter(({ labels }) => matchesAll(onLabels(labels), labels))
    .map(({ serviceId, labels, atMs, cause }) => {
      const service = serviceNames.get(serviceId) ?? '';
      const instance = labelValue(labels, INSTANCE_LABEL);
      const pod = labelValue(labels, 'pod');
      const jvm = `${instance ? `The JVM ${instance}` : 'A JVM'}${pod && ` in ${pod}`}`;
      const selector = { [SERVICE_LABEL]: service, [INSTANCE_LABEL]: instance };
      return { event: { atMs, service, instance }, serviceId, cause, jvm, selector };
    });
}

async function starts(subject: Subject): Promise<Event[]> {
  const found = await listStarts(subject.reader.sql, await groupsOf(subject, STARTS_TYPE), subject.range, MAX_EVENTS);
  warnIfCut(subject, found, 'starts');
  return ofSelectedJvms(subject, found).map(({ event, jvm, selector }) => {
    const link = pathOf('/explore', { q: queryOf('cpu', selector), from: event.atMs, to: event.atMs + LINKED_MS });
    return { ...event, kind: 'start', sentence: `${jvm} started.`, link };
  });
}

async function exits(subject: Subject): Promise<Event[]> {
  const { reader, range } = subject;
  const found = await listExits(reader.sql, await groupsOf(subject, EXITS_TYPE), range, MAX_EVENTS);
  warnIfCut(subject, found, 'exits');
  if (found.length === 0) return [];
  const linked = { fromMs: Math.max(0, range.fromMs - LINKED_MS), toMs: range.toMs };
  const liveGroups = await groupsOf({ ...subject, range: linked }, 'live');
  const liveSets = await listLabelSets(reader.sql, liveGroups, linked, [INSTANCE_LABEL]);
  const withLive = new Set(liveSets.map(({ serviceId, labels }) => `${serviceId} ${labels[INSTANCE_LABEL]}`));
  return ofSelectedJvms(subject, found).map(({ event, serviceId, cause = '', jvm, selector }) => {
    const [page, type] = withLive.has(`${serviceId} ${event.instance}`) ? ['/memory', 'live'] : ['/explore', 'cpu'];
    const link = pathOf(page, { q: queryOf(type, selector), from: event.atMs - LINKED_MS, to: event.atMs + 1 });
    const predicate = isExitCause(cause) ? EXIT_CAUSES[cause].predicate : 'ended';
    return { ...event, kind: 'exit', cause, sentence: `${jvm} ${predicate}.`, link };
  });
}

async function releases(subject: Subject): Promise<Event[]> {
  const { reader, serviceNames, range } = subject;
  return releasesOf(await listVersionLives(reader.sql, [...serviceNames.keys()], [STARTS_TYPE]))
    .filter(({ firstMs }) => firstMs >= floorTo(range.fromMs, MINUTE_MS) && firstMs < range.toMs)
    .filter(({ env }) => agrees(subject, { [ENVIRONMENT_LABEL]: env }))
    .map(({ serviceId, env, version, previous, firstMs: atMs }) => {
      const service = serviceNames.get(serviceId) ?? '';
      const [q, base] = [version, previous.version].map((name) =>
        queryOf(STARTS_TYPE, { [SERVICE_LABEL]: service, [ENVIRONMENT_LABEL]: env, [VERSION_LABEL]: name }),
      );
      const to = atMs + HOUR_MS;
      const link = pathOf('/compare', { q, from: atMs, to, base, baseFrom: atMs - HOUR_MS, baseTo: to });
      const sentence = `Version ${version} followed ${previous.version}${env && ` in ${env}`}.`;
      return { kind: 'release', atMs, service, sentence, link };
    });
}

async function notes(subject: Subject): Promise<Event[]> {
  const { reader, serviceNames, range } = subject;
  const found = await listNotes(reader.sql, [...serviceNames.keys()], range, MAX_EVENTS);
  warnIfCut(subject, found, 'notes');
  return found
    .filter(({ labels }) => agrees(subject, labels))
    .map(({ serviceId, id, atMs, text, author }) => {
      return { kind: 'note', atMs, service: serviceNames.get(serviceId) ?? '', sentence: text, id, author };
    });
}

const READERS = { start: starts, exit: exits, release: releases, note: notes };

export async function marks(reader: Reader, parameters: MarksQuery): Promise<MarksAnswer> {
  const range = parseRange(parameters.from, parameters.to, reader.nowMs);
  const { matchers } = parseQuery(parameters.query);
  const services = await visibleServices(await narrowedTo(reader, matchers));
  const subject: Subject = {
    reader,
    serviceNames: new Map(services.map(({ id, name }) => [id, name])),
    matchers: matchers.filter(({ label }) => label !== SERVICE_LABEL),
    range,
    warnings: [],
  };
  const readers = parameters.kind ? [READERS[parameters.kind]] : Object.values(READERS);
  const events: Event[][] = [];
  for (const read of readers) events.push(await read(subject));

  const stepMs = Math.ceil((range.toMs - range.fromMs) / parameters.points);
  const stepOf = (atMs: number): number => Math.max(0, Math.floor((atMs - range.fromMs) / stepMs));
  const inOrder = events.flat().sort((a, b) => a.atMs - b.atMs);
  const alike = groupBy(inOrder, ({ kind, cause, atMs }) => `${kind} ${cause} ${stepOf(atMs)}`);
  const all = Array.from(alike.values(), (ofMark): Mark => {
    const [{ kind, cause, atMs }] = ofMark;
    const listed = ofMark.slice(0, parameters.limit).map(({ kind: _kind, cause: _cause, ...event }) => event);
    return { kind, cause, atMs, count: ofMark.length, events: listed };
  });
  return { ...range, marks: all, warnings: subject.warnings };
}
