import type { ServiceLimit } from '../../profile/access.ts';
import { UserError } from '../../profile/errors.ts';
import { serveTasks, threadSettings } from '../../runtime/threads.ts';
import { connect, type DatabaseAddress, StaleError } from '../../store/database.ts';
import { Caches, Reader } from '../../store/selection/reader.ts';
import type { Budgets } from './budgets.ts';
import { Lanes } from './engine/lanes.ts';
import { type Views, views } from './views/index.ts';

export interface ViewThreadSettings extends Omit<Budgets, 'threads'> {
  database: DatabaseAddress;
}

const MAX_ATTEMPTS = 3;

const { database, cacheBytes, budgetBytes, heavySlots } = threadSettings<ViewThreadSettings>();
const sql = connect(database, 8);
const caches = new Caches(sql, cacheBytes);
const lanes = new Lanes(heavySlots);

async function view(
  { name, parameters, limit }: { name: keyof Views; parameters: unknown; limit: ServiceLimit },
  isCancelled: () => boolean,
): Promise<unknown> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await lanes.run<unknown>(async (pace) => {
        const reader = new Reader(sql, caches, budgetBytes, isCancelled, limit, pace);
        await reader.checkpoint();
        return views[name](reader, parameters as never);
      });
    } catch (error) {
      if (!(error instanceof StaleError)) throw error;
      if (attempt === MAX_ATTEMPTS) throw new UserError(`${error.message} Try again.`, 'unavailable');
    }
  }
}

const tasks = { view };
export type ViewTasks = typeof tasks;
export default serveTasks(tasks);
