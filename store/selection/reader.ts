import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { ServiceLimit } from '../../profile/access.ts';
import { UserError } from '../../profile/errors.ts';
import type { Sql } from '../database.ts';
import { SampleReader } from '../read/sample-reader.ts';

const NARROWING_ADVICE = 'Shorten the range, or narrow the selector to a service or some of its JVMs.';

export function overBudget(cause: string, advice = NARROWING_ADVICE): UserError {
  return new UserError(`This query ${cause}. ${advice}`, 'over-budget');
}

/** How a query tells the scheduler of its progress. */
export interface Pace {
  /** Throws if the query must stop here. */
  hold(bytes: number): void;
  /** The same for so many steps of work. It also lets other queries run. */
  pause(steps: number): Promise<void>;
}

/** What the requests of one thread share. Entries never change, so nothing is ever invalidated. */
export class Caches {
  /** Summaries' blobs, or their starts, by key and revision. */
  readonly blobs: LRUCache<string, Uint8Array>;
  /** By service id: whether its first functions show each kind of wait that the agent cannot see. */
  readonly unseenWaits = new Map<number, { functionCount: number; isSeen: boolean[] }>();

  constructor(
    sql: Sql,
    bytes: number,
    readonly samples = new SampleReader(sql, bytes * 0.6),
  ) {
    this.blobs = new LRUCache({ maxSize: Math.ceil(bytes * 0.4), sizeCalculation: (blob) => blob.length + 200 });
  }
}

/** One request's access to the store, within its budget. */
export class Reader {
  readonly nowMs = Date.now();

  constructor(
    readonly sql: Sql,
    readonly caches: Caches,
    readonly budgetBytes: number,
    private readonly isCancelled: () => boolean,
    /** Services outside it do not exist for this request. Caches are by service id, so they need no such care. */
    readonly limit: ServiceLimit = null,
    private readonly pace: Pace = { hold: () => {}, pause: () => setImmediate() },
  ) {}

  /** Stops this request if its client has left or it holds too much. */
  checkMemory(bytes: number, advice?: string): void {
    if (this.isCancelled()) throw new UserError('The client left.', 'unavailable');
    if (bytes > this.budgetBytes) {
      throw overBudget(
        `needs more than the ${Math.round(this.budgetBytes / 2 ** 20)} MB that --query-memory allows`,
        advice,
      );
    }
    this.pace.hold(bytes);
  }

  /** The same, and lets the thread's other requests run. Not within a transaction, which they may be waiting for. */
  readonly checkpoint = async (bytes = 0, steps = 1): Promise<void> => {
    this.checkMemory(bytes);
    await this.pace.pause(steps);
  };
}
