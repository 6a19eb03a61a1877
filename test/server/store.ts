import { randomBytes } from 'node:crypto';
import { ProfileBuilder } from '../../profile/builder.ts';
import { importedFunction } from '../../profile/formats/frame-names.ts';
import type { Labels } from '../../profile/labels.ts';
import { BUILT_IN_UNITS } from '../../profile/model.ts';
import { stackIds } from '../../profile/stack-id.ts';
import { packagePath } from '../../runtime/package.ts';
import { Caches, Reader } from '../../services/query/engine/reader.ts';
import { summarise, total } from '../../services/worker/jobs.ts';
import { connect, type Sql } from '../../store/database.ts';
import { migrate } from '../../store/migrate.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { listServices } from '../../store/services.ts';
import { idsOf, type WriteResult } from '../../store/write/new-window.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';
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
  /** As for a daemon's window. */
  canExpire?: boolean;
  /** Root first. A frame is a name, or `name:line`. */
  stacks: [frames: string[], weight: number][];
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
    const newWindows = windows.map(
      ({ type = 'cpu', labels, startMs, durationMs = 10_000, droppedSamples = 0, canExpire, stacks }) => {
        const builder = new ProfileBuilder();
        const frameOf = ([name, line]: string[]): number[] => [
          builder.functionIndex(importedFunction(name)),
          Number(line ?? 0),
        ];
        for (const [frames, weight] of stacks)
          builder.add(
            frames.flatMap((frame) => frameOf(frame.split(/:(?=\d+$)/))),
            1,
            weight,
          );
        const { functions, counts, weights } = builder.profile;
        return {
          ...{
            runId: randomBytes(16),
            sequence: 0,
            type,
            unit: BUILT_IN_UNITS.get(type) ?? 'count',
            labels,
            counts,
            weights,
            period: 1e7,
          },
          ...{
            runStartMs: 0,
            startMs,
            canExpire,
            fallbackStartMs: Date.now(),
            durationMs,
            failedSamples: 0,
            droppedSamples,
          },
          stackIds: idsOf(stackIds(builder.profile)),
          supplied: new Map(builder.profile.stacks.map((frames, position) => [position, { functions, frames }])),
        };
      },
    );
    return this.writer.write(windows[0].service, newWindows);
  }

  /** Runs the worker's jobs for every service as if it were `nowMs`. */
  async work(nowMs: number, jobs = [summarise, total]): Promise<void> {
    for (const { id } of await listServices(this.sql)) {
      for (const job of jobs) await job({ sql: this.sql, samples: this.samples }, id, nowMs);
    }
  }
}
