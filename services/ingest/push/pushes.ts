import { availableParallelism } from 'node:os';
import { LRUCache } from 'lru-cache';
import type { Grant } from '../../../profile/access.ts';
import { messageOf, UserError } from '../../../profile/errors.ts';
import { MINUTE_MS } from '../../../profile/time.ts';
import type { Log } from '../../../runtime/log.ts';
import type { Stoppable } from '../../../runtime/shutdown.ts';
import { meter } from '../../../runtime/telemetry.ts';
import { ThreadPool } from '../../../runtime/threads.ts';
import type { ImportSettings } from '../import/import-thread.ts';
import type { Uploads } from '../import/uploads.ts';
import type { PushTasks } from './push-thread.ts';

const MAX_WARNINGS_A_MINUTE = 20;

/** Takes the pushes of other tools' clients. They have threads of their own: a large import would outlast their timeouts. */
export class Pushes implements Stoppable {
  private readonly threads: ThreadPool<PushTasks>;
  private readonly recentWarnings = new LRUCache<string, true>({ max: MAX_WARNINGS_A_MINUTE, ttl: MINUTE_MS });
  private readonly count = meter().createCounter('fleetflame_ingest_pushes', {
    description: 'Pushes by protocol and outcome: stored, duplicate, empty, moved, over-quota, refused or retry.',
  });

  constructor(
    readonly uploads: Uploads,
    settings: ImportSettings,
    private readonly log: Log,
  ) {
    this.threads = new ThreadPool(new URL('push-thread.js', import.meta.url), settings, {
      threads: Math.min(4, Math.ceil(availableParallelism() / 2)),
      tasksPerThread: 1,
    });
  }

  /** Resolves once the push is committed. */
  async take<Protocol extends keyof PushTasks>(
    protocol: Protocol,
    { services: limit }: Grant,
    push: Parameters<PushTasks[Protocol]>[0]['push'],
  ): Promise<void> {
    const { outcome, notice } = await this.threads.run(protocol, { push, limit } as Parameters<PushTasks[Protocol]>[0]);
    this.count.add(1, { protocol, outcome });
    if (notice) this.warn(protocol, notice);
  }

  /** For any push that failed, here or before its body was read. */
  noteFailure(protocol: keyof PushTasks, error: unknown): void {
    const isRefusal = error instanceof UserError ? error.refusal !== 'unavailable' : Object(error).statusCode < 500;
    this.count.add(1, { protocol, outcome: isRefusal ? 'refused' : 'retry' });
    if (isRefusal) this.warn(protocol, `A push was refused. ${messageOf(error)}`);
  }

  async stop(): Promise<void> {
    await this.threads.stop();
  }

  /** Most clients keep the reason to themselves. */
  private warn(protocol: string, message: string): void {
    this.recentWarnings.purgeStale();
    if (this.recentWarnings.has(message) || this.recentWarnings.size === MAX_WARNINGS_A_MINUTE) return;
    this.recentWarnings.set(message, true);
    this.log.warn({ protocol }, message);
  }
}
