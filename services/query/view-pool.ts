import type { FastifyReply } from 'fastify';
import { UserError } from '../../profile/errors.ts';
import type { Stoppable } from '../../runtime/shutdown.ts';
import { secondsHistogram, traced } from '../../runtime/telemetry.ts';
import { ThreadPool } from '../../runtime/threads.ts';
import type { DatabaseAddress } from '../../store/database.ts';
import { budgetsFor, type GivenBudgets } from './budgets.ts';
import { keyOf, type Route } from './routes/route.ts';
import type { ViewTasks, ViewThreadSettings } from './view-thread.ts';

/** Requests that one thread is handed. Its `Lanes` run a few at a time, and let light ones pass the rest. */
const REQUESTS_PER_THREAD = 250;
/** The thread for sums has no stacks to keep. */
const SUMS_THREAD = { heavySlots: 2, cacheBytes: 8 << 20 };

export type ViewPoolSettings = GivenBudgets & { database: DatabaseAddress };

/**
 * The threads that run views. One step of merging stacks can take a second, and nothing on its thread can pass it.
 * So the views that need only sums and labels, such as timelines, have a thread of their own.
 */
export class ViewPool implements Stoppable {
  private readonly forStacks: ThreadPool<ViewTasks>;
  private readonly forSums: ThreadPool<ViewTasks>;
  private readonly queryTime = secondsHistogram(
    'fleetflame_query_seconds',
    'Time that queries take, by view and outcome.',
  );

  constructor({ database, ...given }: ViewPoolSettings) {
    const { threads, ...budgets } = budgetsFor(given);
    const lightSums = new Int32Array(new SharedArrayBuffer(4));
    const pool = (count: number, settings: ViewThreadSettings): ThreadPool<ViewTasks> =>
      new ThreadPool(new URL('view-thread.js', import.meta.url), settings, {
        threads: count,
        tasksPerThread: REQUESTS_PER_THREAD,
      });
    this.forStacks = pool(threads, { ...budgets, database, lightSums, isForSums: false });
    this.forSums = pool(1, { ...budgets, ...SUMS_THREAD, database, lightSums, isForSums: true });
    this.forStacks.warmUp();
  }

  async run(route: Route, input: unknown, reply: FastifyReply): Promise<unknown> {
    const left = new AbortController();
    reply.raw.once('close', () => left.abort());
    const pool = route.readsNoStacks?.(input as never) ? this.forSums : this.forStacks;
    const task = { routeKey: keyOf(route), input, limit: reply.request.grant.services };
    const startedMs = performance.now();
    let outcome = 'answered';
    try {
      const { query = '' } = input as { query?: string };
      return await traced(`query.${route.path}`, { query }, () => pool.run('view', task, left.signal));
    } catch (error) {
      outcome = left.signal.aborted ? 'cancelled' : error instanceof UserError ? 'refused' : 'failed';
      throw error;
    } finally {
      this.queryTime.record((performance.now() - startedMs) / 1000, { view: route.path, outcome });
    }
  }

  async stop(): Promise<void> {
    await Promise.all([this.forStacks.stop(), this.forSums.stop()]);
  }
}
