import { StaleError } from '../../store/database.ts';
import { readService, type Service } from '../../store/services.ts';
import type { Stores } from './pending.ts';
import { duePromotion, fillBare, promote, summarisePending } from './summarise.ts';
import { coarsenTotals, isCoarseningDue, totalPending } from './total-instances.ts';

/** Totals are made, and retention applied, once in this many summary intervals. */
export const SLOW_JOB_INTERVALS = 20;

export type Job = { name: 'summarise' | 'total' | 'find'; serviceId: number } | { name: 'expire' };

type Step = (service: Service) => Promise<Service | undefined> | undefined;

function unlessDeleted(error: unknown): undefined {
  if (!(error instanceof StaleError)) throw error;
}

/**
 * Repeats a step until it has nothing left to do. If what it read has gone stale, it leaves the rest to the worker that
 * has made progress meanwhile. With no such worker it tries once more, and then fails.
 */
async function repeat(
  stores: Stores,
  serviceId: number,
  progressOf: (service: Service) => string,
  step: Step,
): Promise<void> {
  let staleAt: string | undefined;
  for (;;) {
    let service = await readService(stores.sql, serviceId).catch(unlessDeleted);
    if (!service || (staleAt !== undefined && staleAt !== progressOf(service))) return;
    stores.samples.follow(service);
    const isRetry = staleAt !== undefined;
    try {
      for (; service; service = await step(service)) staleAt = progressOf(service);
      return;
    } catch (error) {
      if (isRetry || !(error instanceof StaleError)) throw error;
    }
  }
}

const summariesProgress = ({ revision }: Service): string => String(revision);
const totalsProgress = (service: Service): string => `${service.totalledSerial}/${service.totalsHourlyUntilMs}`;

export function summarise(
  stores: Stores,
  serviceId: number,
  nowMs: number,
  isCancelled = (): boolean => false,
): Promise<void> {
  return repeat(stores, serviceId, summariesProgress, (service) => {
    if (isCancelled() || service.summarisedSerial < service.unconvertedSerial) return undefined;
    if (service.summarisedSerial < service.lastSerial) return summarisePending(stores, service);
    return duePromotion(service, nowMs) && promote(stores, service, nowMs);
  });
}

/** Windows from `openFromMs` on are left for the next job if there are earlier ones, so that a span needs one row. */
export function total(
  stores: Stores,
  serviceId: number,
  nowMs: number,
  isCancelled = (): boolean => false,
  openFromMs = Number.POSITIVE_INFINITY,
): Promise<void> {
  return repeat(stores, serviceId, totalsProgress, (service) => {
    if (isCancelled() || service.totalledSerial < service.unconvertedSerial) return undefined;
    if (service.totalledSerial < service.lastSerial) return totalPending(stores, service, openFromMs);
    return isCoarseningDue(service, nowMs) ? coarsenTotals(stores, service, nowMs) : undefined;
  });
}

/** Makes the hours and days before a time independent of their windows. */
export function fill(stores: Stores, serviceId: number, beforeMs: number): Promise<void> {
  return repeat(stores, serviceId, summariesProgress, (service) => fillBare(stores, service, beforeMs));
}
