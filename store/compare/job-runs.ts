import { CallTree } from '../../profile/call-tree.ts';
import type { Run } from '../../profile/compare/runs.ts';
import { EXITS_TYPE } from '../../profile/exit-causes.ts';
import { INSTANCE_LABEL, INVOCATION_LABEL, labelValue } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import type { TimeRange } from '../../profile/time.ts';
import { listGroups, listSeries } from '../catalog.ts';
import { sumCounts } from '../counts.ts';
import { type JvmEvent, listExits } from '../jvm-events.ts';
import type { Selection } from '../selection/selection.ts';
import type { Service } from '../services.ts';
import { listWindows } from '../windows.ts';
import { byService, type Jvm } from './census.ts';

/** A side with more is no job that anyone waits for, or has runs to spare. */
const MAX_JVMS = 5000;
const MAX_RUNS = 30;
const MAX_WINDOWS = 20_000;
/** Beside the type that is compared. */
const MEASURED_TYPES = ['cpu', 'alloc'];

/** The JVMs that one command started. */
export interface Invocation extends TimeRange {
  service: Service;
  instances: Set<string>;
  windows: number;
}

function invocationOf(jvms: Jvm[], exits: Map<string, JvmEvent>, range: TimeRange): Invocation | undefined {
  const [first] = jvms.toSorted((a, b) => (a.runStartMs ?? 0) - (b.runStartMs ?? 0));
  const fromMs = first.runStartMs ?? 0;
  // A command may kill its forks, but a job that was itself stopped has not done its work.
  if (fromMs < range.fromMs || exits.get(first.instance)?.cause !== 'exited') return undefined;
  return {
    service: first.service,
    instances: new Set(jvms.map(({ instance }) => instance)),
    windows: sumCounts(jvms).windows,
    fromMs,
    toMs: Math.max(...jvms.map(({ instance }) => exits.get(instance)?.atMs ?? 0)),
  };
}

/**
 * The runs that began in the range and ended in it of their own accord, newest first, if they are most of the JVMs.
 * JVMs that `fleetflame run` started together are one run, and any other is a run by itself.
 */
export async function findInvocations({ merger, range }: Selection, jvms: Jvm[]): Promise<Invocation[] | undefined> {
  const { sql } = merger.reader;
  const started = jvms.filter(({ runStartMs }) => (runStartMs ?? 0) >= Math.max(1, range.fromMs));
  if (2 * started.length <= jvms.length || jvms.length > MAX_JVMS) return undefined;
  const invocations: Invocation[] = [];
  for (const [service, own] of byService(jvms)) {
    const groups = (await listGroups(sql, { serviceId: service.id })).filter(({ type }) => type === EXITS_TYPE);
    const listed = groups.length > 0 ? await listExits(sql, groups, range, 2 * MAX_JVMS) : [];
    const exits = new Map(listed.map((exit) => [labelValue(exit.labels, INSTANCE_LABEL), exit]));
    const nameOf = ({ instance }: Jvm): string =>
      labelValue(exits.get(instance)?.labels ?? {}, INVOCATION_LABEL) || instance;
    for (const together of groupBy(own, nameOf).values())
      invocations.push(...[invocationOf(together, exits, range) ?? []].flat());
  }
  const covered = invocations.reduce((count, { instances }) => count + instances.size, 0);
  return 2 * covered > jvms.length ? invocations.sort((a, b) => b.fromMs - a.fromMs) : undefined;
}

/** Reads as many of the newest as a query can afford. */
export async function readRuns({ merger, type, range }: Selection, invocations: Invocation[]): Promise<Run[]> {
  const { sql } = merger.reader;
  const runs: Run[] = [];
  let windowsRead = 0;
  for (const { service, instances, windows, ...time } of invocations.slice(0, MAX_RUNS)) {
    windowsRead += windows;
    if (windowsRead > MAX_WINDOWS && runs.length > 0) break;
    const run: Run = { jvms: instances.size, elapsedMs: time.toMs - time.fromMs, byType: new Map() };
    const groups = await listGroups(sql, { serviceId: service.id });
    const matcher = {
      label: INSTANCE_LABEL,
      operator: '=~',
      value: '',
      text: '',
      matches: (name: string) => instances.has(name),
    } as const;
    for (const each of new Set([type, ...MEASURED_TYPES])) {
      const ofType = groups.filter((group) => group.type === each);
      const seriesIds = (await listSeries(sql, ofType, time, MAX_JVMS, [matcher])).map(({ id }) => id);
      const filter = { serviceId: service.id, owners: { seriesIds }, range, throughSerial: service.lastSerial };
      const rows = seriesIds.length > 0 ? await listWindows(sql, filter, Number.MAX_SAFE_INTEGER) : [];
      const tree = await merger.addWindows(new CallTree(), service.id, rows);
      run.byType.set(each, { tree, samples: sumCounts(rows).samples });
    }
    runs.push(run);
  }
  return runs;
}
