import { DAY_MS } from '../../profile/time.ts';
import type { Sql } from '../../store/database.ts';
import { wholeFromMs } from '../../store/days.ts';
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

const CUT = 'were dropped early to stay within --max-storage';

function cutNotice(beforeMs: number): string {
  const date = new Date(beforeMs).toISOString().slice(0, 10);
  return `Windows and minute summaries from before ${date} ${CUT}. Hour and day summaries remain.`;
}

/** Drops the oldest days of windows until the tables fit. Returns what users should be told, if anything. */
async function fitStorage(
  sql: Sql,
  nowMs: number,
  maxBytes: number,
  onDrop: (message: string) => void,
): Promise<string | null> {
  let hasCut = (await readDefaults(sql)).storageNotice?.includes(CUT) ?? false;
  const isOver = async (): Promise<boolean> => Number.isFinite(maxBytes) && (await storedBytes(sql)) > maxBytes;
  for (const day of await pastDays(sql, nowMs)) {
    if (!(await isOver())) break;
    const before = new Map((await listServices(sql)).map(({ id, windowsFromMs }) => [id, windowsFromMs]));
    const after = await advanceAll(sql, nowMs, wholeFromMs(day + 1));
    // The data is given up at this point, even if dropping its partitions fails.
    const cut = after.filter(({ id, windowsFromMs }) => windowsFromMs > (before.get(id) ?? windowsFromMs));
    if (cut.length > 0) {
      hasCut = true;
      const notice = cutNotice(Math.max(...cut.map(({ windowsFromMs }) => windowsFromMs)));
      onDrop(notice);
      await writeStorageNotice(sql, notice);
    }
    if (!(await dropPartitionsIfUnused(sql, day))) break;
  }
  const cutShort = (await listServices(sql)).filter(
    (service) => hasCut && service.windowsFromMs > nowMs - service.windowDays * DAY_MS,
  );
  const notices = cutShort.length > 0 ? [cutNotice(Math.max(...cutShort.map((s) => s.windowsFromMs)))] : [];
  if (await isOver()) {
    notices.push(
      'The database is larger than --max-storage, and no more days of windows can be dropped yet. Raise it, or shorten retention.',
    );
  }
  return notices.join(' ') || null;
}

/** Applies retention, and tells `onDrop` of each day that goes early. Returns the notice on storage, if there is one. */
export async function expire(
  sql: Sql,
  nowMs: number,
  maxStorageBytes?: number,
  onDrop = (_message: string): void => {},
): Promise<string | null> {
  await purgeDeletedServices(sql);
  const services = await advanceAll(sql, nowMs);
  for (const day of await pastDays(sql, nowMs)) await dropPartitionsIfUnused(sql, day);
  for (const service of services) await deleteExpired(sql, service);
  await deleteOldReceipts(sql, nowMs);
  const notice = await fitStorage(sql, nowMs, maxStorageBytes ?? Infinity, onDrop);
  await writeStorageNotice(sql, notice);
  return notice;
}
