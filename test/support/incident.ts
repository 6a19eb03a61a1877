import { randomLcg, randomPoisson } from 'd3-random';
import type { Batch } from '../../profile/batch.ts';
import { sum } from '../../profile/model.ts';
import type { SignalValues } from '../../profile/signals.ts';
import { THREAD_STATE_TAG } from '../../profile/tags.ts';
import { WINDOW_MS } from '../../profile/time.ts';
import type { Sql } from '../../store/database.ts';
import { requestEntries, taggedBatch, writeBatches } from './served.ts';

const SAMPLE_MS = 10;

/** What each request of an endpoint spends, in milliseconds, by stack and thread state. */
export type Steps = [stack: string, state: 'running' | 'runnable' | 'io' | 'lock', ms: number][];

/** One window of one pod. */
export interface Conduct {
  endpoints: Record<string, { requests: number; steps: Steps }>;
  signals?: SignalValues;
  /** The stack of the thread that holds the lock for which others wait. */
  holder?: string;
}

const CART = 'shop.Http.serve;shop.Cart.get';
export const BORROW = `${CART};shop.Stock.load;com.zaxxer.hikari.pool.HikariPool.getConnection;java.lang.Object.wait`;
export const PRICE = `${CART};shop.Pricing.total`;

/** The usual window, with more steps for `GET /cart`. */
export function shop(more: Steps = [], traffic = 1): Conduct {
  const cart: Steps = [[PRICE, 'running', 5], [`${CART};shop.Stock.load;java.net.Socket.read`, 'io', 20], ...more];
  const search: Steps = [['shop.Http.serve;shop.Search.get', 'running', 8]];
  return {
    endpoints: {
      'GET /cart': { requests: 100 * traffic, steps: cart },
      'GET /search': { requests: 50 * traffic, steps: search },
    },
  };
}

export interface Pods {
  service: string;
  pods: number;
  fromMs: number;
  windows: number;
  conduct(pod: number, window: number): Conduct;
  /** Default: `cpu`, `wall` and `requests`. */
  types?: string[];
}

/** Stores the windows of made-up pods, with the noise of sampling and of arrivals. */
export function writePods(sql: Sql, { service, pods, fromMs, windows, conduct, types }: Pods): Promise<void> {
  const poisson = randomPoisson.source(randomLcg(0.19));
  const batches: Batch[] = [];
  for (let index = 0; index < pods * windows; index++) {
    const [pod, window] = [index % pods, Math.floor(index / pods)];
    const { endpoints, signals, holder } = conduct(pod, window);
    const served = Object.entries(endpoints).map(([endpoint, { requests, steps }]) => ({
      endpoint,
      steps,
      count: poisson(requests)(),
    }));
    const wall = served
      .flatMap(({ endpoint, steps, count: requests }) =>
        steps.map(([stack, state, ms]) => {
          const count = poisson((requests * ms) / SAMPLE_MS)();
          return { endpoint, stack, state, count, weight: count * SAMPLE_MS * 1e6 };
        }),
      )
      .filter(({ count }) => count > 0);
    const requests = served.flatMap(({ endpoint, steps, count }) =>
      Array(count).fill({ endpoint, nanos: 1e6 * sum(steps.map(([, , ms]) => ms)) }),
    );
    const entries = { cpu: wall.filter(({ state }) => state === 'running'), wall, requests: requestEntries(requests) };
    const labels = { sampling_mode: 'async', pod: `${service}-${pod}`, instance: `jvm-${pod}` };
    const held = wall.flatMap((entry) => (holder && entry.state === 'lock' ? { ...entry, stack: holder } : []));
    if (held.length > 0)
      batches.push(taggedBatch(held, { type: 'lock_holder', labels, startMs: fromMs + window * WINDOW_MS }));
    for (const type of types ?? Object.keys(entries)) {
      const batch = taggedBatch(entries[type as 'cpu'], { type, labels, startMs: fromMs + window * WINDOW_MS });
      const [stored] = batch.windows;
      const values = [...new Set(wall.map(({ state }) => state))];
      const places = wall.map(({ state }) => values.indexOf(state) + 1);
      if (type === 'wall') stored.tags.push({ tag: THREAD_STATE_TAG, values, places });
      if (type === 'cpu') stored.signals = { gc_pause: 2e7, run_queue: 1e7, ...signals };
      batches.push(batch);
    }
  }
  return writeBatches(sql, service, batches);
}
