import { setImmediate } from 'node:timers/promises';
import { listGroups } from '../../../store/catalog.ts';
import { StaleError } from '../../../store/database.ts';
import { readService } from '../../../store/services.ts';
import type { Stores } from '../pending.ts';
import { watchJvms } from './outliers.ts';
import { watchReleases } from './releases.ts';

const WATCHED_TYPES = ['cpu', 'wall', 'alloc', 'lock'];

export interface FindJob {
  serviceId: number;
  /** How often the job runs. Looks are spaced in multiples of it. */
  intervalMs: number;
}

/** Takes the looks at one service that are due. It yields often, so that summaries on its thread never wait for long. */
export async function find(
  stores: Stores,
  { serviceId, intervalMs }: FindJob,
  nowMs: number,
  isCancelled = (): boolean => false,
): Promise<void> {
  const checkpoint = async (): Promise<void> => {
    await setImmediate();
    if (isCancelled()) throw new StaleError('The worker is stopping.');
  };
  try {
    const look = { ...stores, service: await readService(stores.sql, serviceId), nowMs, checkpoint };
    const groups = (await listGroups(stores.sql, { serviceId })).filter(({ type }) => WATCHED_TYPES.includes(type));
    await watchReleases(look, groups, intervalMs);
    await watchJvms(look, groups, intervalMs);
  } catch (error) {
    if (!(error instanceof StaleError)) throw error;
  }
}
