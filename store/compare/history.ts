// A service's other JVMs show how far equal ones differ, which the few that are compared cannot.
import { CallTree } from '../../profile/call-tree.ts';
import { isWarmUp } from '../../profile/compare/design.ts';
import type { History } from '../../profile/compare/noise.ts';
import { Tally } from '../../profile/compare/tally.ts';
import { ENVIRONMENT_LABEL, labelValue, MODE_LABEL, VERSION_LABEL } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { DAY_MS, MINUTE_MS } from '../../profile/time.ts';
import { type Group, listGroups, listSeries, type Series } from '../catalog.ts';
import { sumCounts } from '../counts.ts';
import type { Merger } from '../selection/merge.ts';
import { listWindows, type WindowRow } from '../windows.ts';
import type { Census, Jvm } from './census.ts';
import { rowTotals } from './side-reader.ts';

/** With this many JVMs on both sides together, they show it themselves. */
const ENOUGH_JVMS = 16;
const MAX_JVMS = 30;
const MAX_GROUPS = 20;
const MAX_SERIES = 2000;
const MAX_WINDOWS_A_JVM = 60;
const LOOK_BACK_MS = 30 * DAY_MS;
/** Fewer degrees of freedom say less than the spread that is assumed. */
const LEAST_DEGREES = 3;

/** Series that ran the same code in the same way. */
interface Twins {
  series: Series[];
  isOfBase: boolean;
}

const versionOf = ({ groupId, labels }: Series): string => `${groupId} ${labelValue(labels, VERSION_LABEL)}`;

/** The other JVMs that ran like the base's: first those of its version, and then the newest. */
async function findTwins(
  { reader: { sql } }: Merger,
  type: string,
  censuses: Census[],
  toMs: number,
): Promise<Twins[]> {
  const [{ service }] = censuses[0].jvms;
  const [baseIds, queryIds] = censuses.map(({ jvms }) => new Set(jvms.flatMap(({ seriesIds }) => seriesIds)));
  const groups = (await listGroups(sql, { serviceId: service.id })).filter((group) => group.type === type);
  const ofBase = (await listSeries(sql, groups, censuses[0].range, MAX_SERIES)).filter(({ id }) => baseIds.has(id));
  if (ofBase.length === 0) return [];
  const isAlike = ({ labels, firstMs }: Group): boolean =>
    firstMs < toMs &&
    [ENVIRONMENT_LABEL, MODE_LABEL].every((name) => labelValue(labels, name) === labelValue(ofBase[0].labels, name));
  const isOfBase = ({ id }: Group): number => Number(id === ofBase[0].groupId);
  const wanted = groups.filter(isAlike).sort((a, b) => isOfBase(b) - isOfBase(a) || b.lastMs - a.lastMs);
  const range = { fromMs: Math.max(service.windowsFromMs, toMs - LOOK_BACK_MS), toMs };
  // Without a version, nothing says that two JVMs ran the same code.
  const others = (await listSeries(sql, wanted.slice(0, MAX_GROUPS), range, MAX_SERIES))
    .filter(({ id }) => !baseIds.has(id) && !queryIds.has(id))
    .filter(({ labels, runStartMs }) => runStartMs && labelValue(labels, VERSION_LABEL))
    .sort((a, b) => b.lastMs - a.lastMs || b.id - a.id);
  const all = Array.from(groupBy(others, versionOf), ([version, series]) => ({
    series,
    isOfBase: ofBase.every((one) => versionOf(one) === version),
  }));
  let room = MAX_JVMS;
  return all
    .sort((a, b) => Number(b.isOfBase) - Number(a.isOfBase))
    .flatMap((twins) => {
      const series = twins.series.slice(0, room);
      if (series.length < 2) return [];
      room -= series.length;
      return { ...twins, series };
    });
}

/** Its last windows before `toMs`, as many as a compared JVM has, so that chance over time counts alike. */
async function lastWindows(
  { reader: { sql } }: Merger,
  { id, lastMs, runStartMs }: Series,
  { service, windows, durationMs }: Jvm,
  { warmUpMs }: Census,
  toMs: number,
): Promise<WindowRow[]> {
  const count = Math.min(windows, MAX_WINDOWS_A_JVM);
  const endMs = Math.min(toMs, lastMs);
  const range = { fromMs: Math.floor(endMs - MINUTE_MS - (count * durationMs) / windows), toMs: endMs };
  const filter = { serviceId: service.id, owners: { seriesIds: [id] }, range, throughSerial: service.lastSerial };
  return (await listWindows(sql, filter, Number.MAX_SAFE_INTEGER))
    .filter((window) => !isWarmUp(window, runStartMs, warmUpMs))
    .sort((a, b) => b.startMs - a.startMs)
    .slice(0, count);
}

/** One observation for each JVM. Nothing, if it is not needed or there is too little. */
export async function readHistory(merger: Merger, type: string, censuses: Census[]): Promise<History | undefined> {
  const jvms = censuses.flatMap((census) => census.jvms);
  const isOneService = new Set(jvms.map(({ service }) => service.id)).size === 1;
  if (!isOneService || jvms.length >= ENOUGH_JVMS || jvms.some(({ instance }) => !instance)) return undefined;
  const toMs = Math.max(...censuses.map(({ range }) => range.toMs));
  const sets = await findTwins(merger, type, censuses, toMs);
  if (sum(sets.map(({ series }) => series.length - 1)) < LEAST_DEGREES) return undefined;
  const typical = jvms.toSorted((a, b) => a.windows - b.windows)[jvms.length >> 1];
  const serviceId = typical.service.id;
  const [all, ofBase] = [new Tally(), new Tally()];
  for (const [stratum, twins] of sets.entries()) {
    const byJvm = await Promise.all(
      twins.series.map((series) => lastWindows(merger, series, typical, censuses[0], toMs)),
    );
    // First, as it loads the stacks of all JVMs in a few large reads.
    await merger.addWindows(new CallTree(), serviceId, byJvm.flat());
    for (const windows of byJvm.filter(({ length }) => length > 0)) {
      const counts = sumCounts(windows);
      const { functions } = await rowTotals(merger, serviceId, windows);
      const weight = sum(functions.self);
      const observation = { weight, samples: (counts.samples * weight) / counts.weight, functions };
      all.add({ ...observation, stratum });
      if (twins.isOfBase) ofBase.add(observation);
      await merger.reader.checkpoint();
    }
  }
  const isEnough = ({ degreesOfFreedom }: Tally): boolean => Math.round(degreesOfFreedom) >= LEAST_DEGREES;
  return isEnough(all) ? { all, ofBase: isEnough(ofBase) ? ofBase : undefined } : undefined;
}
