// Lists the windows of all types of some JVMs, and chooses those that an explanation reads.
import { isWarmUp, someOf, WARM_UP_MS } from '../../profile/compare/design.ts';
import { mapPair, type Pair } from '../../profile/compare/traffic.ts';
import { UserError } from '../../profile/errors.ts';
import { INSTANCE_LABEL, labelValue, SERVICE_LABEL } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { mix } from '../../profile/pair-table.ts';
import { REQUESTS_TYPE } from '../../profile/requests.ts';
import type { Matcher } from '../../profile/selector.ts';
import { onLabelsAlone } from '../../profile/tag-matchers.ts';
import { THREAD_STATE_TAG } from '../../profile/tags.ts';
import { type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import { listGroups, type Series } from '../catalog.ts';
import { isPicked } from '../requests/choose-windows.ts';
import { findScope, matchingSeries } from '../selection/match.ts';
import type { Reader } from '../selection/reader.ts';
import { groupsOf, livesIn, type Scope, someNames } from '../selection/scope.ts';
import type { Service } from '../services.ts';
import { visitWindows, type WindowRow } from '../windows.ts';

const TYPES = ['cpu', 'wall', 'lock', 'lock_holder', 'alloc', 'exceptions', REQUESTS_TYPE];
const MOST_BLOCKS = 24;
/** Of each side. Past this many moments of the usual length, only some slices of time are listed. */
const MOST_LISTED = 6000;
const SLICES = 12;
const MOST_LISTED_JVMS = 2000;
/** Of each side: the JVMs that are read because they grew most, those that stand for the rest, and their moments. */
const MOST_READ = { suspects: 16, others: 32, moments: 800 };
const WINDOW_ROW_BYTES = 250;
const UNTIMED = 'Leaves out imported files that do not say how long they took. Compare those with diff.';
const DOUBLED =
  'Some JVMs have several profiles of one type for the same time, of which only one is read. Select by the labels in which they differ.';

/** A pod or, where there is none, one run of a JVM. */
export interface Member {
  name: string;
  isPod: boolean;
  hash: number;
}

/** The windows that one JVM wrote at once. There is always one of `cpu`. */
export interface ListedMoment {
  member: Member;
  runStartMs: number | null;
  startMs: number;
  durationMs: number;
  windows: Map<string, WindowRow>;
  block: number;
  /** How many it stands for. */
  scale: number;
}

export interface ListedSide {
  scope: Scope;
  /** Absent if nothing matches. */
  service?: Service;
  moments: ListedMoment[];
  memberCount: number;
  /** Whether its moments are only some of those in the range. */
  isSubset: boolean;
  /** Of windows that were left out. */
  warnings: string[];
}

function memberOf({ labels }: Series): Member {
  const pod = labelValue(labels, 'pod');
  const name = pod || labelValue(labels, INSTANCE_LABEL) || JSON.stringify(labels);
  return { name, isPod: pod !== '', hash: [...name].reduce((hash, letter) => mix(hash, letter.charCodeAt(0)), 0) };
}

function slicesOf(range: TimeRange, cpu: Series[]): TimeRange[] {
  const livesMs = cpu.map(({ firstMs, lastMs }) => Math.min(lastMs, range.toMs) - Math.max(firstMs, range.fromMs));
  const fromMs = cpu.reduce((least, { firstMs }) => Math.min(least, Math.max(firstMs, range.fromMs)), range.toMs);
  const toMs = cpu.reduce((most, { lastMs }) => Math.max(most, Math.min(lastMs, range.toMs)), range.fromMs);
  const stepMs = (toMs - fromMs) / SLICES;
  const lengthMs = Math.max(WINDOW_MS, (stepMs * MOST_LISTED * WINDOW_MS) / sum(livesMs));
  if (!(lengthMs < stepMs)) return [range];
  return Array.from({ length: SLICES }, (_, index) => {
    // Each lies at another place in its step, so that a job that comes at even gaps is neither in all nor in none.
    const startMs = Math.round(fromMs + index * stepMs + ((index * 0.618) % 1) * (stepMs - lengthMs));
    return { fromMs: startMs, toMs: startMs + Math.round(lengthMs) };
  });
}

/** Gives each moment its place among equal stretches of the time that they span. */
export function withBlocks(moments: ListedMoment[]): ListedMoment[] {
  const fromMs = moments.reduce((least, { startMs }) => Math.min(least, startMs), Number.POSITIVE_INFINITY);
  const toMs = moments.reduce((most, { startMs, durationMs }) => Math.max(most, startMs + durationMs), 0);
  const usualMs = sum(moments.map(({ durationMs }) => durationMs)) / moments.length;
  const count = Math.min(MOST_BLOCKS, Math.round((toMs - fromMs) / usualMs));
  for (const moment of moments)
    moment.block = Math.floor((count * (moment.startMs + moment.durationMs / 2 - fromMs)) / (toMs - fromMs));
  return moments;
}

export async function listSide(reader: Reader, matchers: Matcher[], asked: TimeRange): Promise<ListedSide> {
  const needs = { groups: 'windows', series: 'windows' } as const;
  const scope = await findScope(reader, { type: 'cpu', matchers }, asked, { ignoresTags: true, needs });
  const { range } = scope;
  const running = scope.services.filter((selected) => groupsOf(selected).some((group) => livesIn(group, range)));
  if (running.length > 1) {
    throw new UserError(
      `An explanation is of one service, and this selects ${someNames(running.map(({ service }) => service))}. Choose one with ${SERVICE_LABEL}.`,
    );
  }
  if (running.length === 0 || range.fromMs >= range.toMs)
    return { scope, moments: [], memberCount: 0, isSubset: false, warnings: [] };

  const [{ service, splitGroups }] = running;
  // Elapsed time that does not say what threads did cannot tell a wait from idleness.
  const groups = (await listGroups(reader.sql, { serviceId: service.id })).filter(
    ({ type, tagNames }) => TYPES.includes(type) && (type !== 'wall' || tagNames.includes(THREAD_STATE_TAG.name)),
  );
  const types = new Map(groups.map(({ id, type }) => [id, type]));
  const series = await matchingSeries(reader, groups, range, onLabelsAlone(matchers));
  const runs = Array.from(
    groupBy(series, ({ labels }) => labelValue(labels, INSTANCE_LABEL) || JSON.stringify(labels)).values(),
    (own) => ({ own, member: memberOf(own[0]), moments: new Map<number, ListedMoment>() }),
  );
  const listed = someOf(runs, ({ member }) => member.hash, MOST_LISTED_JVMS);
  const runOf = new Map(listed.flatMap((run) => run.own.map(({ id }) => [id, run] as const)));
  const slices = slicesOf(
    range,
    listed.flatMap(({ own }) => own.filter(({ groupId }) => types.get(groupId) === 'cpu')),
  );
  const owners =
    splitGroups.length > 0
      ? { seriesIds: [...runOf.keys()] }
      : { groupIds: [...new Set(series.map(({ groupId }) => groupId))] };
  let count = 0;
  const warnings = new Set<string>();
  const list = (slice: TimeRange, block: number): Promise<void> =>
    visitWindows(
      reader.sql,
      [{ serviceId: service.id, owners, range: slice, throughSerial: service.lastSerial }],
      (window) => {
        const run = runOf.get(window.seriesId);
        if (!run) return;
        const { startMs, durationMs } = window;
        const type = types.get(window.groupId) ?? '';
        // An import that does not say how long it took lasts 1 ms.
        if (durationMs <= 1) {
          if (type === 'cpu' && scope.isUntimed) warnings.add(UNTIMED);
          return;
        }
        const { member, own, moments } = run;
        const moment = moments.get(startMs) ?? {
          member,
          runStartMs: own[0].runStartMs,
          startMs,
          durationMs,
          windows: new Map(),
          block,
          scale: 1,
        };
        moments.set(startMs, moment);
        if (moment.windows.has(type)) warnings.add(DOUBLED);
        moment.windows.set(type, window);
        if (++count % 1000 === 0) reader.checkMemory(count * WINDOW_ROW_BYTES);
      },
    );
  for (const [block, slice] of slices.entries()) await list(slice, block);

  const moments = listed.flatMap((run) => [...run.moments.values()]).filter(({ windows }) => windows.has('cpu'));
  const seen = new Set(moments.map(({ member }) => member.name)).size;
  return {
    scope,
    service,
    moments: slices.length > 1 ? moments : withBlocks(moments),
    memberCount: Math.round((seen * runs.length) / Math.max(1, listed.length)),
    isSubset: slices.length > 1 || listed.length < runs.length,
    warnings: [...warnings],
  };
}

/** A JVM is slow at its start, which would hide a rise. A young one loses only the first third of its life. */
export function withoutWarmUp(side: ListedSide): ListedSide {
  const endMs = side.moments.reduce((most, { startMs }) => Math.max(most, startMs), 0);
  const moments = side.moments.filter(
    (moment) => !isWarmUp(moment, moment.runStartMs, Math.min(WARM_UP_MS, (endMs - (moment.runStartMs ?? 0)) / 3)),
  );
  return { ...side, moments };
}

/** Nanoseconds a millisecond in requests, on a processor and at locks. Directories tell it, so it reads no sample. */
function busyness(moments: ListedMoment[]): number {
  const weights = moments.flatMap(({ windows }) =>
    ['cpu', 'lock', REQUESTS_TYPE].map((type) => windows.get(type)?.weight ?? 0),
  );
  return sum(weights) / sum(moments.map(({ durationMs }) => durationMs));
}

/** The moments to read, each with its scale, and how many members each of the query's stands for. */
export function chooseMoments(sides: Pair<ListedSide>): {
  moments: Pair<ListedMoment[]>;
  memberScales: Map<string, number>;
} {
  const [base, query] = sides.map(({ moments }) => groupBy(moments, ({ member }) => member.name));
  const usual = busyness(sides[0].moments);
  const suspects = new Set(
    Array.from(query, ([name, own]) => ({ name, growth: busyness(own) - (busyness(base.get(name) ?? []) || usual) }))
      .sort((a, b) => b.growth - a.growth)
      .slice(0, MOST_READ.suspects)
      .map(({ name }) => name),
  );
  const memberScales = new Map<string, number>();
  const moments = mapPair([base, query], (members, side) => {
    const rest = [...members.values()].filter(([{ member }]) => !suspects.has(member.name));
    const others = someOf(rest, ([{ member }]) => member.hash, MOST_READ.others);
    const chosen = [...[...suspects].flatMap((name) => members.get(name) ?? []), ...others.flat()];
    const share = Math.min(1, MOST_READ.moments / chosen.length);
    return chosen.flatMap((moment) => {
      const { name, hash } = moment.member;
      const scale = suspects.has(name) ? 1 : rest.length / others.length;
      if (side === 1) memberScales.set(name, scale);
      return isPicked(hash, moment.startMs, share) ? { ...moment, scale: scale / share } : [];
    });
  });
  return { moments, memberScales };
}
