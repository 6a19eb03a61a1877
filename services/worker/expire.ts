import { messageOf, quote } from '../../profile/errors.ts';
import { DAY_MS } from '../../profile/time.ts';
import { isOutage, type Sql } from '../../store/database.ts';
import { oldestDayFor, wholeFromMs } from '../../store/days.ts';
import { isConversionDue } from '../../store/format1/convert.ts';
import { freePartitions, partitionDays } from '../../store/partitions.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import {
  advanceHorizons,
  deleteExpired,
  deleteOldReceipts,
  dueHorizons,
  purgeDeletedServices,
  readDefaults,
  writeStorageNotice,
} from '../../store/retention.ts';
import { listServices, type Service } from '../../store/services.ts';
import { storedBytes } from '../../store/sizes.ts';
import { expireIds } from '../../store/trace-ids.ts';
import { fill } from './jobs.ts';

const CUT = 'were dropped early to stay within --max-storage';
/** Bare summaries are small, and each is filled once. */
const FILL_CACHE_BYTES = 32 << 20;

/** How long a service's oldest day of windows has outlived its retention. */
export function retentionLagMs({ firstMs, windowsFromMs, windowDays }: Service, nowMs: number): number {
  if (firstMs === null) return 0;
  const oldestEndMs = wholeFromMs(oldestDayFor(Math.max(firstMs, windowsFromMs)) + 1);
  return Math.max(0, nowMs - windowDays * DAY_MS - oldestEndMs);
}

function cutNotice(services: Service[]): string {
  const date = new Date(Math.max(...services.map(({ windowsFromMs }) => windowsFromMs))).toISOString().slice(0, 10);
  return `Windows and minute summaries from before ${date} ${CUT}. Hour and day summaries remain.`;
}

/** One run of retention. A service that fails is passed over, so that it holds up no other. */
class Expiry {
  readonly failures = new Map<string, unknown>();
  /** By id, the services whose horizons this run has moved. The others cost no statement. */
  readonly moved = new Map<number, Service>();

  constructor(
    private readonly sql: Sql,
    private readonly nowMs: number,
  ) {}

  async attempt({ name }: Service, work: () => Promise<void>): Promise<void> {
    await work().catch((error) => {
      if (isOutage(error)) throw error;
      this.failures.set(name, error);
    });
  }

  /** Returns the services that gave up windows. */
  async advance(windowsBeforeMs = 0): Promise<Service[]> {
    const { sql, nowMs } = this;
    const stores = { sql, samples: new SampleReader(sql, FILL_CACHE_BYTES) };
    const cut: Service[] = [];
    for (const service of await listServices(sql)) {
      const due = dueHorizons(service, nowMs, windowsBeforeMs);
      if (Object.entries(due).every(([horizon, timeMs]) => timeMs === service[horizon as keyof typeof due])) continue;
      await this.attempt(service, async () => {
        await fill(stores, service.id, due.windowsFromMs);
        const after = await advanceHorizons(sql, service.id, nowMs, windowsBeforeMs);
        this.moved.set(service.id, after);
        if (after.windowsFromMs > service.windowsFromMs) cut.push(after);
      });
    }
    return cut;
  }

  async pastDays(): Promise<number[]> {
    return (await partitionDays(this.sql)).filter((day) => wholeFromMs(day + 1) <= this.nowMs);
  }

  /** What a run that is cut short leaves behind goes with the next day's. */
  async deleteRows(): Promise<void> {
    for (const service of this.moved.values()) await this.attempt(service, () => deleteExpired(this.sql, service));
    this.moved.clear();
  }

  /** Drops the oldest days of windows until the tables fit. Returns what users should be told, if anything. */
  async fitStorage(maxBytes: number, warn: (message: string) => void): Promise<string | null> {
    const { sql, nowMs } = this;
    let hasCut = (await readDefaults(sql)).storageNotice?.includes(CUT) ?? false;
    let holders: string[] = [];
    const isOver = async (): Promise<boolean> => Number.isFinite(maxBytes) && (await storedBytes(sql)) > maxBytes;
    // The tables of format 1 would hold the disk even after the converted services had given up all their days.
    const isConverting = await isConversionDue(sql);
    for (const day of isConverting ? [] : await this.pastDays()) {
      if (holders.length > 0 || !(await isOver())) break;
      // The data is given up at this point, even if dropping its partitions fails.
      const cut = await this.advance(wholeFromMs(day + 1));
      if (cut.length > 0) {
        hasCut = true;
        warn(cutNotice(cut));
        await writeStorageNotice(sql, cutNotice(cut));
      }
      holders = await freePartitions(sql, day);
    }
    const cutShort = (await listServices(sql)).filter(
      (service) => hasCut && service.windowsFromMs > nowMs - service.windowDays * DAY_MS,
    );
    const notices = cutShort.length > 0 ? [cutNotice(cutShort)] : [];
    if (await isOver()) {
      let advice = 'Raise it, or shorten retention.';
      if (isConverting) advice = 'Those of an earlier release are being converted, which frees space.';
      else if (holders.length > 0) {
        // Tokens for other services see the notice too, so only the log has the name.
        warn(`The oldest day of windows waits for the summaries or totals of ${quote(holders[0])}.`);
        advice = "The oldest waits for a service's summaries or totals. See the worker's log.";
      }
      notices.push(
        `The database is larger than --max-storage, and no more days of windows can be dropped yet. ${advice}`,
      );
    }
    return notices.join(' ') || null;
  }
}

/** Applies retention, and warns of each day that goes early or cannot go. Returns the notice on storage, if there is one. */
export async function expire(
  sql: Sql,
  nowMs: number,
  maxStorageBytes = Number.POSITIVE_INFINITY,
  warn = (_message: string): void => {},
): Promise<string | null> {
  await purgeDeletedServices(sql);
  const expiry = new Expiry(sql, nowMs);
  await expiry.advance();
  for (const day of await expiry.pastDays()) await freePartitions(sql, day);
  await expiry.deleteRows();
  await deleteOldReceipts(sql, nowMs);
  await expireIds(sql, nowMs);
  const notice = await expiry.fitStorage(maxStorageBytes, warn);
  await expiry.deleteRows();
  await writeStorageNotice(sql, notice);
  const [failure] = expiry.failures;
  if (failure) {
    const others = expiry.failures.size > 1 ? ` and ${expiry.failures.size - 1} more` : '';
    throw new Error(`Retention passed over the service ${quote(failure[0])}${others}: ${messageOf(failure[1])}`);
  }
  return notice;
}
