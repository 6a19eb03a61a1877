import { setTimeout as sleep } from 'node:timers/promises';
import type { ServiceLimit } from '../../profile/access.ts';
import { UserError } from '../../profile/errors.ts';
import { serveTasks, threadSettings } from '../../runtime/threads.ts';
import { connect, type DatabaseAddress, StaleError } from '../../store/database.ts';
import { checkNames } from '../../store/selection/known-names.ts';
import { Caches, Reader } from '../../store/selection/reader.ts';
import type { Budgets } from './budgets.ts';
import { Lanes } from './lanes.ts';
import { keyOf, type Route } from './routes/route.ts';
import { ROUTES } from './routes/table.ts';

export interface ViewThreadSettings extends Omit<Budgets, 'threads'> {
  database: DatabaseAddress;
  isForSums: boolean;
  /** Shared by all threads: how many light queries are under way on the one for sums. */
  lightSums: Int32Array;
}

/** A worker with a backlog changes a service several times in a row, so attempts with no pause could all fail. */
const RETRY_PAUSES_MS = [0, 50, 150, 400, 1000];

const { database, cacheBytes, budgetBytes, heavySlots, isForSums, lightSums } = threadSettings<ViewThreadSettings>();
const sql = connect(database, isForSums ? 4 : 8);
const caches = new Caches(sql, cacheBytes);
const lanes = new Lanes(heavySlots, isForSums ? { own: lightSums } : { others: lightSums });
const routes = new Map(ROUTES.map((route) => [keyOf(route), route]));

/** Routes outside `/api/v1` are Grafana's, which expects an empty answer for a name that does not exist. */
async function checkNamesIn(reader: Reader, { path }: Route, input: unknown): Promise<void> {
  if (path.startsWith('/')) return;
  const { query, base, focus, function: inner, name } = input as Record<string, string | undefined>;
  const queries = [query, base].flatMap((text) => text || []);
  await checkNames(reader, queries, [focus, inner, path.split('/')[0] === 'function' ? name : undefined]);
}

async function view(
  { routeKey, input, limit }: { routeKey: string; input: unknown; limit: ServiceLimit },
  isCancelled: () => boolean,
): Promise<unknown> {
  const route = routes.get(routeKey);
  const run = route?.view;
  if (!run) throw new Error(`The route ${routeKey} has no view.`);
  for (let attempt = 0; ; attempt++) {
    try {
      return await lanes.run(async (pace) => {
        const reader = new Reader(sql, caches, budgetBytes, isCancelled, limit, pace);
        await reader.checkpoint();
        await checkNamesIn(reader, route, input);
        return run(reader, input as never);
      });
    } catch (error) {
      if (!(error instanceof StaleError)) throw error;
      if (attempt === RETRY_PAUSES_MS.length) throw new UserError(`${error.message} Try again.`, 'unavailable');
      await sleep(RETRY_PAUSES_MS[attempt]);
    }
  }
}

const tasks = { view };
export type ViewTasks = typeof tasks;
export default serveTasks(tasks);
