import { setImmediate } from 'node:timers/promises';
import type { FindingKind } from '../../../profile/findings/findings.ts';
import { listGroups } from '../../../store/catalog.ts';
import { listLasting } from '../../../store/compare/stored-findings.ts';
import { StaleError } from '../../../store/database.ts';
import { Caches, Reader } from '../../../store/selection/reader.ts';
import { readService } from '../../../store/services.ts';
import type { Stores } from '../pending.ts';
import { watchDeadlocks } from './deadlocks.ts';
import type { Detector } from './detector.ts';
import { watchLeaks } from './find-leaks.ts';
import { watchReleases } from './find-releases.ts';
import { watchShifts } from './find-shifts.ts';
import { watchJvms } from './outliers.ts';

/** They run in this order. Shifts come last, since what they find may be a part of another's finding. */
const DETECTORS: Record<FindingKind, Detector> = {
  deadlock: watchDeadlocks,
  leak: watchLeaks,
  release: watchReleases,
  outlier: watchJvms,
  shift: watchShifts,
};

export interface FindJob {
  serviceId: number;
  /** How often the job runs. Checks are spaced in multiples of it. */
  intervalMs: number;
}

/** Runs the checks of one service that are due. It yields often, so that summaries on its thread never wait for long. */
export async function find(
  stores: Stores,
  { serviceId, intervalMs }: FindJob,
  nowMs: number,
  isCancelled = (): boolean => false,
): Promise<void> {
  const pause = async (): Promise<void> => {
    await setImmediate();
    if (isCancelled()) throw new StaleError('The worker is stopping.');
  };
  try {
    const service = await readService(stores.sql, serviceId);
    // A finding is never taken back, so it waits until all windows can be read.
    if (service.unconvertedSerial > 0) return;
    const caches = new Caches(stores.sql, 1, stores.samples);
    const pace = { hold: () => {}, pause };
    const reader = new Reader(stores.sql, caches, Number.POSITIVE_INFINITY, () => false, [service.name], pace);
    const groups = await listGroups(stores.sql, { serviceId });
    const inspection = {
      reader,
      service,
      groups,
      lasting: await listLasting(stores.sql, serviceId),
      nowMs,
      intervalMs,
    };
    for (const detect of Object.values(DETECTORS)) await detect(inspection);
  } catch (error) {
    if (!(error instanceof StaleError)) throw error;
  }
}
