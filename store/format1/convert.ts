import { groupBy } from '../../profile/lists.ts';
import { marker } from '../../profile/model.ts';
import { DAY_MS } from '../../profile/time.ts';
import { encodeEntries } from '../codecs/entries.ts';
import { diskFull, ofService, type Queries, type Sql, StaleError } from '../database.ts';
import { oldestDayFor } from '../days.ts';
import { lockService, type Service } from '../services.ts';
import { allowTimeToPack, Commit, type PackedWindow } from '../write/commit.ts';
import type { ServiceState } from '../write/service-state.ts';
import { WindowWriter } from '../write/window-writer.ts';
import { convertLosses } from './format1-losses.ts';
import { type OldWindow, readOldStacks, readOldWindows, tagsOf } from './read.ts';

const CACHE_BYTES = 64 << 20;
/** After a failover, format 1 could hold windows whose stacks or names were lost. They keep their weight. */
const UNKNOWN_STACK = marker('[lost stack]');
const NO_QUOTAS = { series: Infinity, stacks: Infinity, functions: Infinity };

async function addDay(
  sql: Queries,
  commit: Commit,
  { service, names }: ServiceState,
  windows: OldWindow[],
): Promise<void> {
  const [{ day }] = windows;
  const { tree, byNumber } = await readOldStacks(sql, service.id, windows, names);
  await allowTimeToPack(sql, tree.size + byNumber.size);
  const dictionary = commit.dictionaryOf(day);
  // Format 1 counted these against the day's quota already.
  const { stacks: counted } = dictionary.usage;
  const { stored, own } = dictionary.number(
    tree,
    [{ stacks: Int32Array.from(byNumber.values(), ({ stack }) => stack) }],
    true,
  );
  dictionary.usage.stacks = counted;
  const pack = (window: OldWindow): PackedWindow => {
    const old = window.numbers.map((number) => byNumber.get(number) ?? { stack: 0, pool: 0, class: 0 });
    const stacks = Int32Array.from(old, ({ stack }) =>
      stack < 0 ? stored[~stack] : dictionary.markerStack(UNKNOWN_STACK),
    );
    const entries = encodeEntries({ ...window, stacks, tags: tagsOf(old), own });
    return { ...window, entries, bytes: entries.length };
  };
  const packed = windows.map(pack);
  // They keep their serials, so the worker's watermarks still say which of them are summarised.
  for (const [, run] of groupBy(windows.keys(), (index) => windows[index].serial - index))
    commit.addSegments(day, packed.slice(run[0], run[0] + run.length), windows[run[0]].serial);
}

export async function isConversionDue(sql: Queries): Promise<boolean> {
  if ((await sql`select from pg_inherits where inhparent = 'format1_windows'::regclass limit 1`).length > 0)
    return true;
  return (await sql`select id from services where unconverted_serial > 0 and name is not null limit 1`).length > 0;
}

/** Rewrites the windows of format 1 as segments, newest first. Each step is one commit, so it can be killed at any time. */
export class Converter {
  private readonly writer: WindowWriter;
  private readonly hasLossRecords = new Set<number>();

  constructor(private readonly pool: Sql) {
    this.writer = new WindowWriter(pool, NO_QUOTAS, CACHE_BYTES);
  }

  async run(isCancelled: () => boolean): Promise<void> {
    for (let hasMore = true; hasMore && !isCancelled(); ) hasMore = await this.step();
  }

  /** Converts some windows. Returns false once there are none left. */
  async step(): Promise<boolean> {
    const { pool } = this;
    const [next] = await pool<{ id: number; untilMs: number }[]>`
      select id, unconverted_until_ms as "untilMs" from services where unconverted_serial > 0 and name is not null
      order by unconverted_until_ms desc limit 1`;
    await this.dropDaysFrom(next ? next.untilMs : 0);
    if (!next) return false;
    if (!this.hasLossRecords.has(next.id)) await convertLosses(pool, next.id);
    this.hasLossRecords.add(next.id);
    try {
      const commit = await pool.begin(async (sql) => this.convert(sql, await lockService(sql, next.id)));
      commit?.apply();
    } catch (error) {
      if (!(error instanceof StaleError)) throw error;
    }
    return true;
  }

  private async convert(sql: Queries, service: Service): Promise<Commit | undefined> {
    const { id, unconvertedSerial, unconvertedUntilMs, windowsFromMs } = service;
    const oldestDay = oldestDayFor(windowsFromMs);
    const windows = await readOldWindows(sql, id, unconvertedSerial, oldestDay);
    const serial = windows.length > 0 ? windows[0].serial - 1 : 0;
    const [latest] = await sql<{ startMs: number }[]>`
      select start_ms as "startMs" from format1_windows
      where ${ofService(sql, id)} and start_ms < ${unconvertedUntilMs} and serial + 0 <= ${serial} and day >= ${oldestDay}
      order by start_ms desc limit ${serial > 0 ? 1 : 0}`;
    await sql`
      update services set unconverted_serial = ${latest ? serial : 0}, unconverted_until_ms = ${latest ? latest.startMs + 1 : 0}
      where id = ${id}`;
    if (windows.length === 0) return undefined;

    const byDay = groupBy(windows, ({ day }) => day);
    const state = await this.writer.stateOf(sql, service, [...byDay.keys()]);
    const commit = new Commit(state, this.writer.caches);
    for (const ofDay of byDay.values()) await addDay(sql, commit, state, ofDay);
    if (!(await commit.send(sql))) throw diskFull();
    return commit;
  }

  /** Frees the disk of the days in which no window is left to convert. */
  private async dropDaysFrom(untilMs: number): Promise<void> {
    const days = await this.pool<{ day: number }[]>`
      select day from (
        select substring(relname from '\\d+$')::int as day from pg_inherits join pg_class on oid = inhrelid
        where inhparent = 'format1_windows'::regclass
      ) partitions where day * ${DAY_MS}::bigint >= ${untilMs}`;
    for (const { day } of days) await this.pool.unsafe(`drop table if exists windows_${day}, stacks_${day}`);
  }
}
