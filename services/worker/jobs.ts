import { type Sql, StaleError } from '../../store/database.ts';
import { listServices, readService, type Service } from '../../store/services.ts';
import { storedAtMs } from '../../store/windows.ts';
import type { Stores } from './pending.ts';
import { duePromotion, promote, summarisePending } from './summarise.ts';
import { coarsenTotals, isCoarseningDue, totalPending } from './total-instances.ts';

/** Totals are made, and retention applied, once in this many summary intervals. */
export const SLOW_JOB_INTERVALS = 20;

export type Job = { name: 'summarise' | 'total' | 'find'; serviceId: number } | { name: 'expire' };

/** Repeats a step. If another worker makes progress first, or the service is deleted, the job has nothing left to do. */
async function repeat(
  { sql }: Stores,
  serviceId: number,
  isCancelled: () => boolean,
  nextStep: (service: Service) => Promise<Service> | undefined,
): Promise<void> {
  try {
    let service: Service | undefined = await readService(sql, serviceId);
    while (service && !isCancelled()) service = await nextStep(service);
  } catch (error) {
    if (!(error instanceof StaleError)) throw error;
  }
}

export function summarise(
  stores: Stores,
  serviceId: number,
  nowMs: number,
  isCancelled = (): boolean => false,
): Promise<void> {
  return repeat(stores, serviceId, isCancelled, (service) => {
    if (service.summarisedSerial < service.lastSerial) return summarisePending(stores, service);
    return duePromotion(service, nowMs) && promote(stores, service, nowMs);
  });
}

export function total(
  stores: Stores,
  serviceId: number,
  nowMs: number,
  isCancelled = (): boolean => false,
): Promise<void> {
  return repeat(stores, serviceId, isCancelled, (service) => {
    if (service.totalledSerial < service.lastSerial) return totalPending(stores, service);
    return isCoarseningDue(service, nowMs) ? coarsenTotals(stores, service, nowMs) : undefined;
  });
}

/** The jobs that services need now, and how long the oldest window has waited for its summary. */
export async function dueJobs(
  sql: Sql,
  nowMs: number,
  intervalMs: number,
): Promise<{ jobs: Job[]; summaryLagMs: number }> {
  const waitedMs = async ({ id, lastSerial }: Service, doneSerial: number): Promise<number> =>
    doneSerial < lastSerial ? nowMs - ((await storedAtMs(sql, id, doneSerial + 1)) ?? nowMs) : 0;
  const summaries: Job[] = [];
  const totals: Job[] = [];
  let summaryLagMs = 0;
  for (const service of await listServices(sql)) {
    const serviceId = service.id;
    summaryLagMs = Math.max(summaryLagMs, await waitedMs(service, service.summarisedSerial));
    if (service.summarisedSerial < service.lastSerial || duePromotion(service, nowMs))
      summaries.push({ name: 'summarise', serviceId });
    // Up to a third early by service, so that the totals of services which began together drift apart.
    const patienceMs = intervalMs * (SLOW_JOB_INTERVALS - (serviceId % 7));
    if ((await waitedMs(service, service.totalledSerial)) >= patienceMs || isCoarseningDue(service, nowMs)) {
      totals.push({ name: 'total', serviceId });
    }
  }
  return { jobs: [...summaries, ...totals], summaryLagMs };
}
