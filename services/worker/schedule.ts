import type { Service } from '../../store/services.ts';
import { retentionLagMs } from './expire.ts';
import { keyOf } from './job-queue.ts';
import { type Job, SLOW_JOB_INTERVALS } from './jobs.ts';
import { hasEndedHour } from './summarise.ts';
import { isCoarseningDue } from './total-instances.ts';

/** A job costs as much as dozens of windows do. Services with less work than this take turns, so many a round. */
const MANY_WINDOWS = 300;
const TURNS_A_ROUND = 25;

/** In how many rounds each of these services gets a turn. */
export function roundsATurn(serviceCount: number): number {
  return Math.min(SLOW_JOB_INTERVALS, Math.max(1, Math.ceil(serviceCount / TURNS_A_ROUND)));
}

/** How far a job has come, and how far it must before it is no longer due. */
interface JobState {
  doneSerial: number;
  wantedSerial: number;
  hasEndedSpan: boolean;
}

/** Decides from the services' rows alone which jobs a round has. Turns follow the clock, so all workers agree on them. */
export class Schedule {
  private due = new Map<string, { sinceMs: number; wantedSerial: number }>();
  private lastRound = Number.NEGATIVE_INFINITY;

  constructor(private readonly intervalMs: number) {}

  /** The jobs that are due, and for each kind how long the oldest has been. In the first round, all have their turn. */
  next(services: Service[], nowMs: number): { round: number; jobs: Job[]; lagsMs: Record<string, number> } {
    const { due: wasDue, lastRound } = this;
    const round = Math.round(nowMs / this.intervalMs);
    this.due = new Map();
    this.lastRound = round;
    const hasTurn = (offset: number, rounds: number): boolean =>
      Math.floor((round + offset) / rounds) > Math.floor((lastRound + offset) / rounds);
    const jobs: Job[] = [];
    const lagsMs = { summarise: 0, total: 0, expire: 0 };
    const offer = (job: { name: 'summarise' | 'total'; serviceId: number }, isTurn: boolean, state: JobState): void => {
      const earlier = wasDue.get(keyOf(job));
      const isOverdue = earlier && (state.doneSerial < earlier.wantedSerial || state.hasEndedSpan);
      if (!isOverdue && !isTurn) return;
      const entry = isOverdue ? earlier : { sinceMs: nowMs, wantedSerial: state.wantedSerial };
      this.due.set(keyOf(job), entry);
      jobs.push(job);
      lagsMs[job.name] = Math.max(lagsMs[job.name], nowMs - entry.sinceMs);
    };

    const waiting = services.filter((one) => one.summarisedSerial < one.lastSerial || hasEndedHour(one, nowMs));
    for (const service of waiting) {
      const { id, summarisedSerial: doneSerial, lastSerial: wantedSerial } = service;
      const isTurn = wantedSerial - doneSerial >= MANY_WINDOWS || hasTurn(id, roundsATurn(waiting.length));
      const hasEndedSpan = hasEndedHour(service, nowMs);
      offer({ name: 'summarise', serviceId: id }, isTurn, { doneSerial, wantedSerial, hasEndedSpan });
    }
    for (const service of services) {
      const { id, totalledSerial: doneSerial, lastSerial } = service;
      // A pass may leave the newest windows for the next turn.
      const wantedSerial = Math.min(lastSerial, doneSerial + 1);
      const state = { doneSerial, wantedSerial, hasEndedSpan: isCoarseningDue(service, nowMs) };
      if (doneSerial < lastSerial || state.hasEndedSpan)
        offer({ name: 'total', serviceId: id }, hasTurn(id, SLOW_JOB_INTERVALS), state);
      lagsMs.expire = Math.max(lagsMs.expire, retentionLagMs(service, nowMs - SLOW_JOB_INTERVALS * this.intervalMs));
    }
    if (hasTurn(0, SLOW_JOB_INTERVALS)) jobs.push({ name: 'expire' });
    return { round, jobs, lagsMs };
  }
}
