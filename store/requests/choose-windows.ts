// Chooses which windows to read, where requests and samples must be of the same JVMs and moments.
import { mix } from '../../profile/pair-table.ts';
import { DAY_MS, type TimeRange } from '../../profile/time.ts';
import type { Reader } from '../selection/reader.ts';
import type { SelectedService } from '../selection/scope.ts';
import { readSources } from '../selection/sources.ts';
import { sumsOf } from '../selection/sums.ts';
import { visitWindows, type WindowRow } from '../windows.ts';
import type { RequestScope, RequestService } from './count-requests.ts';

/** Picks about this share of each JVM's moments, and the same ones in each of its types. */
export function isPicked(jvm: number, startMs: number, share: number): boolean {
  return share >= 1 || mix(jvm, mix(startMs, startMs / 2 ** 32)) >>> 0 < share * 2 ** 32;
}

/** Those windows of some series that are wanted. The others take no memory. */
export async function listWanted(
  { sql }: Reader,
  { id: serviceId, lastSerial }: SelectedService['service'],
  seriesIds: number[],
  range: TimeRange,
  isWanted: (window: WindowRow) => boolean,
): Promise<WindowRow[]> {
  const windows: WindowRow[] = [];
  const filter = { serviceId, owners: { seriesIds }, range, throughSerial: lastSerial };
  if (seriesIds.length > 0) await visitWindows(sql, [filter], (window) => isWanted(window) && windows.push(window));
  return windows;
}

export interface RequestWindows {
  services: { selected: RequestService; windows: WindowRow[] }[];
  /** Set if they are only some. */
  subset?: { windowsRead: number; windows: number };
}

/** The windows of a scope: all if they are few, and else about `most` of them, evenly spread. */
export async function someRequestWindows(reader: Reader, scope: RequestScope, most: number): Promise<RequestWindows> {
  const { range } = scope;
  let count = 0;
  const unsearched = { range, services: scope.services.filter(({ found }) => !found) };
  for await (const { ofGroups, ofSeries } of sumsOf(reader, unsearched, { stepMs: DAY_MS }))
    for (const { windows } of [...ofGroups, ...ofSeries]) count += windows;
  const share = count > most ? most / count : undefined;
  const services: RequestWindows['services'] = [];
  for (const selected of scope.services) {
    const windows =
      selected.found ?? (await readSources(reader, selected, range, { windowsOnly: true, share })).windows;
    services.push({ selected, windows });
  }
  const windowsRead = services.reduce((total, { windows }) => total + windows.length, 0);
  return { services, subset: share ? { windowsRead, windows: count } : undefined };
}
