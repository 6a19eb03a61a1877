import { DAY_MS } from '../../profile/time.ts';
import type { Sql } from '../../store/database.ts';
import { utcDay, wholeFromMs } from '../../store/days.ts';
import { dropPartitionsIfUnused, partitionDays } from '../../store/partitions.ts';
import {
  advanceHorizons,
  deleteExpired,
  deleteOldReceipts,
  purgeDeletedServices,
  readDefaults,
  writeStorageNotice,
} from '../../store/retention.ts';
import { listServices, type Service } from '../../store/services.ts';
import { storedBytes } from '../../store/sizes.ts';

async function advanceAll(sql: Sql, nowMs: number, windowsBeforeMs?: number): Promise<Service[]> {
  const services: Service[] = [];
  for (const { id } of await listServices(sql)) services.push(await advanceHorizons(sql, id, nowMs, windowsBeforeMs));
  return services;
}

async function pastDays(sql: Sql, nowMs: number): Promise<number[]> {
  return (await partitionDays(sql)).filter((day) => wholeFromMs(day + 1) <= nowMs);
}

/** Drops the oldest days of windows until the tables fit. Returns what users should be told, if anything. */
async function fitStorage(sql: Sql, nowMs: number, maxBytes: number): Promise<string | null> {
  let hasCut = (await readDefaults(sql)).storageNotice !== null;
  for (const day of await pastDays(sql, nowMs)) {
    if ((await storedBytes(sql)) <= maxBytes) break;
    hasCut = true;
    await advanceAll(sql, nowMs, wholeFromMs(day + 1));
    if (!(await dropPartitionsIfUnused(sql, day))) break;
  }
  if ((await storedBytes(sql)) > maxBytes) {
    return 'The database is larger than --max-storage, and no more days of windows can be dropped yet. Raise it, or shorten retention.';
  }
  const cutShort = (await listServices(sql)).filter(
    (service) => service.windowsFromMs > nowMs - service.windowDays * DAY_MS,
  );
  if (!hasCut || cutShort.length === 0) return null;
  const from = new Date(utcDay(Math.max(...cutShort.map((service) => service.windowsFromMs))) * DAY_MS)
    .toISOString()
    .slice(0, 10);
  return `Windows and minute summaries from before ${from} were dropped early to stay within --max-storage. Hour and day summaries remain.`;
}

/** Applies retention. Returns the notice on storage, if there is one. */
export async function expire(sql: Sql, nowMs: number, maxStorageBytes?: number): Promise<string | null> {
  await purgeDeletedServices(sql);
  const services = await advanceAll(sql, nowMs);
  for (const day of await pastDays(sql, nowMs)) await dropPartitionsIfUnused(sql, day);
  for (const service of services) await deleteExpired(sql, service);
  await deleteOldReceipts(sql, nowMs);
  const notice = maxStorageBytes === undefined ? null : await fitStorage(sql, nowMs, maxStorageBytes);
  await writeStorageNotice(sql, notice);
  return notice;
}
