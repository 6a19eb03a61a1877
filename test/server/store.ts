import { randomBytes } from 'node:crypto';
import type { Labels } from '../../profile/labels.ts';
import type { SignalValues } from '../../profile/signals.ts';
import type { TagColumn } from '../../profile/tags.ts';
import { packagePath } from '../../runtime/package.ts';
import { summarise, total } from '../../services/worker/jobs.ts';
import { connect, type Sql } from '../../store/database.ts';
import { migrate } from '../../store/migrate.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { Caches, Reader } from '../../store/selection/reader.ts';
import { listServices } from '../../store/services.ts';
import { WindowWriter, type WriteResult } from '../../store/write/window-writer.ts';
import { batchOf } from '../support/batch.ts';
import type { Postgres } from '../support/postgres.ts';

export interface PlainWindow {
  service: string;
  /** Default: `cpu`. */
  type?: string;
  labels: Labels;
  startMs: number;
  /** Default: 10 s. */
  durationMs?: number;
  droppedSamples?: number;
  signals?: SignalValues;
  /** As for a daemon's window. */
  canExpire?: boolean;
  /** Root first. A frame is a name, or `name:line`. */
  stacks: [frames: string[], weight: number][];
  /** With a place for each of the stacks, which must all differ. */
  tags?: TagColumn[];
}

/** The store, the worker's jobs and the query engine in this process, so that a test can order their steps. */
export class Store {
  private readonly writer: WindowWriter;
  private readonly caches: Caches;
  private readonly samples: SampleReader;

  private constructor(readonly sql: Sql) {
    this.writer = new WindowWriter(sql, { series: 1e6, stacks: 1e6, functions: 1e6 }, 1 << 20);
    this.caches = new Caches(sql, 64 << 20);
    this.samples = new SampleReader(sql, 64 << 20);
  }

  static async create(postgres: Postgres): Promise<Store> {
    const sql = connect({ url: await postgres.createDatabase() }, 4);
    await migrate(sql, packagePath('migrations'));
    return new Store(sql);
  }

  reader(budgetBytes = 256 << 20, isCancelled = (): boolean => false): Reader {
    return new Reader(this.sql, this.caches, budgetBytes, isCancelled);
  }

  write(windows: PlainWindow[]): Promise<WriteResult[]> {
    const batches = windows.map(({ service: _, stacks, canExpire, droppedSamples: samples = 0, ...header }) => {
      const loss = { runId: randomBytes(16), sequence: 0, cause: 'dropped', samples, isAlone: false };
      return { ...batchOf(stacks, header), canExpire, loss: samples ? loss : undefined };
    });
    return this.writer.write(windows[0].service, batches);
  }

  /** Runs the worker's jobs for every service as if it were `nowMs`. */
  async work(nowMs: number, jobs = [summarise, total]): Promise<void> {
    for (const { id } of await listServices(this.sql)) {
      for (const job of jobs) await job({ sql: this.sql, samples: this.samples }, id, nowMs);
    }
  }
}
