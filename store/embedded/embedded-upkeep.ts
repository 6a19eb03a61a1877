import { statfsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { PGlite } from '@electric-sql/pglite';
import { messageOf } from '../../profile/errors.ts';
import { sum } from '../../profile/model.ts';
import { DISK_FULL_SETTING, diskFull } from '../database.ts';
import type { SharedSession } from './shared-session.ts';

const MB = 2 ** 20;
const TICK_MS = 1000;
const VACUUM_SPACING_MS = 5000;
const PAUSE_AFTER_FAILURE_MS = 30_000;
/** Room for what must go on once windows are refused: the commit under way, summaries, deletions and stops. */
const RESERVE_BYTES = 64 * MB;
/** A rewrite holds up every query, so it may copy only this much. */
const MAX_REWRITE_BYTES = 256 * MB;

interface TableState {
  name: string;
  isOurs: boolean;
  bytes: number;
  liveRows: number;
  deadRows: number;
  changedRows: number;
  /** False after a crash too, which resets all of these counts. */
  isAnalysed: boolean;
  liveToastRows: number;
  deadToastRows: number;
}

const TABLE_STATES = `
  select s.relid::regclass::text as name, s.schemaname = 'public' as "isOurs", pg_total_relation_size(s.relid)::float8 as bytes,
    s.n_live_tup as "liveRows", s.n_dead_tup as "deadRows", s.n_mod_since_analyze as "changedRows",
    s.last_analyze is not null as "isAnalysed",
    pg_stat_get_live_tuples(reltoastrelid) as "liveToastRows", pg_stat_get_dead_tuples(reltoastrelid) as "deadToastRows"
  from pg_stat_all_tables s join pg_class on oid = relid
  where relkind = 'r' and (s.schemaname = 'public' or s.n_dead_tup > 0)`;

/** Autovacuum's default thresholds. Beyond it, a table that is mostly dead is rewritten, to give its disk back. */
function commandFor(table: TableState, freeBytes: number): string | undefined {
  const { name, isOurs, bytes, liveRows, deadRows } = table;
  if (isOurs && !table.isAnalysed && bytes > MB) return `analyze ${name}`;
  const liveBytes = (bytes * liveRows) / (liveRows + deadRows);
  const isWorthRewriting = isOurs && deadRows > liveRows && bytes > MB;
  if (isWorthRewriting && liveBytes < Math.min(MAX_REWRITE_BYTES, freeBytes / 2))
    return `vacuum (full, analyze) ${name}`;
  if (deadRows > 50 + liveRows / 5 || table.deadToastRows > 50 + table.liveToastRows / 5) return `vacuum ${name}`;
  return isOurs && table.changedRows > 50 + liveRows / 10 ? `analyze ${name}` : undefined;
}

/** Does what a Postgres server's background processes do, which PGlite lacks, and watches the disk. */
export class Upkeep {
  private readonly stopping = new AbortController();
  private isDiskFull = false;
  private tableBytes = 0;
  private lastVacuum = { walPosition: '', atMs: -Infinity };

  constructor(
    private readonly database: PGlite,
    private readonly folder: string,
    private readonly log: (level: 'info' | 'warn' | 'error', message: string) => void,
  ) {}

  /** Tells the writers of windows whether there is room. The caller holds the session, between transactions. */
  async checkDisk(): Promise<void> {
    const isFull = this.freeBytes() < RESERVE_BYTES;
    if (isFull === this.isDiskFull) return;
    this.isDiskFull = isFull;
    await this.database.exec(`set ${DISK_FULL_SETTING} = ${isFull}`);
    if (isFull) this.log('error', `Less than ${RESERVE_BYTES / MB} MB are free. ${diskFull().message}`);
    else this.log('info', 'The disk has room again, and profiles are taken.');
  }

  async run(session: SharedSession): Promise<void> {
    const { signal } = this.stopping;
    for (let pauseMs = TICK_MS; await sleep(pauseMs, true, { signal }).catch(() => false); ) {
      try {
        await this.tick(session);
        pauseMs = TICK_MS;
      } catch (error) {
        this.log('warn', `A checkpoint or vacuum failed, and will be tried again: ${messageOf(error)}`);
        pauseMs = PAUSE_AFTER_FAILURE_MS;
      }
    }
  }

  stop(): void {
    this.stopping.abort();
  }

  private freeBytes(): number {
    const { bavail, bsize } = statfsSync(this.folder);
    return bavail * bsize;
  }

  private async tick(session: SharedSession): Promise<void> {
    const walPosition = await session.inTurn(() => this.checkpointIfDue());
    const { lastVacuum } = this;
    if (walPosition === lastVacuum.walPosition || performance.now() - lastVacuum.atMs < VACUUM_SPACING_MS) return;
    this.lastVacuum = { walPosition, atMs: performance.now() };
    const { rows: tables } = await session.inTurn(async () => {
      await this.database.exec('select pg_stat_force_next_flush()');
      return this.database.query<TableState>(TABLE_STATES);
    });
    this.tableBytes = sum(tables.map(({ bytes }) => bytes));
    for (const table of tables) {
      const command = commandFor(table, this.freeBytes());
      if (!command || this.stopping.signal.aborted) continue;
      // Clients whose requests have come meanwhile go first.
      await sleep(1);
      await session.inTurn(async () => {
        const { rows } = await this.database.query('select from pg_class where oid = to_regclass($1)', [table.name]);
        // Retention may have dropped it since.
        if (rows.length > 0) await this.database.exec(command);
        await this.checkpointIfDue();
      });
    }
  }

  /** After a checkpoint each page that changes is logged whole, so a large database has them less often. */
  private async checkpointIfDue(): Promise<string> {
    const { rows } = await this.database.query<{ walPosition: string; walBytes: number }>(`
      select lsn::text as "walPosition", (lsn - redo_lsn)::float8 as "walBytes"
      from pg_control_checkpoint(), pg_current_wal_insert_lsn() lsn`);
    const dueBytes = Math.max(16 * MB, Math.min(this.tableBytes / 10, this.freeBytes() / 4, 256 * MB));
    if (rows[0].walBytes > dueBytes) await this.database.exec('checkpoint');
    return rows[0].walPosition;
  }
}
