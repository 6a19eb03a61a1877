import { availableParallelism, totalmem } from 'node:os';

const MB = 2 ** 20;
const MOST_DEFAULT_BYTES = 512 * MB;
const MAX_THREADS = 4;
/** While one heavy query waits for Postgres, another has the thread. */
const HEAVY_SLOTS_A_THREAD = 3;
/** Shares of the memory limit. The rest is for light queries, garbage, and the other parts of `serve`. */
const HEAVY_SHARE = 3 / 8;
const DEFAULT_SHARE = 1 / 8;

export interface Budgets {
  threads: number;
  /** Heavy queries that each thread runs at once. */
  heavySlots: number;
  /** For each thread. */
  cacheBytes: number;
  /** The most that one query may hold. */
  budgetBytes: number;
}

/** What --query-cache and --query-memory were given as. */
export type GivenBudgets = Partial<Pick<Budgets, 'cacheBytes' | 'budgetBytes'>>;

/** The cgroup's limit, or the machine's memory. With no limit, Node gives 0 or a huge number. */
function memoryLimitBytes(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
}

/** Sizes what was not given, and runs only as many heavy queries at once as the memory limit can hold. */
export function budgetsFor(
  given: GivenBudgets,
  limitBytes = memoryLimitBytes(),
  cores = availableParallelism(),
): Budgets {
  const defaultBytes = Math.min(MOST_DEFAULT_BYTES, Math.floor((limitBytes * DEFAULT_SHARE) / MB) * MB);
  const { cacheBytes = defaultBytes, budgetBytes = defaultBytes } = given;
  const heavyQueries = Math.max(1, Math.floor((limitBytes * HEAVY_SHARE) / budgetBytes));
  // Each thread has caches of its own, so more threads mean fewer hits.
  const threads = Math.min(MAX_THREADS, Math.ceil(cores / 4), heavyQueries);
  const heavySlots = Math.min(HEAVY_SLOTS_A_THREAD, Math.floor(heavyQueries / threads));
  return { threads, heavySlots, cacheBytes: cacheBytes / threads, budgetBytes };
}
